#include "passes/quantization/Numbers.h"

#include "ir/weights/Constants.h"

namespace tenon {
namespace {

/// More than the columns of a language model's head.
constexpr int64_t mostNumbers = 1 << 20;

template <typename T>
std::vector<double> elementsOf(const ConstantView &view) {
  std::vector<T> elements(countOf(view.layout.shape()));
  view.copyTo(reinterpret_cast<char *>(elements.data()));
  return {elements.begin(), elements.end()};
}

} // namespace

Numbers::Numbers(Integers shape, std::vector<double> values)
    : shape_(std::move(shape)), values_(std::move(values)) {
  if (llvm::all_equal(values_)) {
    shape_.clear();
    values_.resize(1);
  }
}

std::optional<Numbers> Numbers::of(Value tensor, bool isUnsigned) {
  std::optional<ConstantView> view = viewConstant(tensor);
  if (!view || productOf(shapeOf(tensor)) == 0)
    return std::nullopt;
  for (int64_t d = 0; d < rankOf(tensor); ++d)
    if (view->layout.isUniformAlong(d))
      view->layout.dimensions[d].clear();
  Shape shape = view->layout.shape();
  if (!isFixed(shape) || countOf(shape) > mostNumbers)
    return std::nullopt;
  Integers extents(fixed(shape));
  Type element = elementOf(tensor);
  if (element.isF32())
    return Numbers(extents, elementsOf<float>(*view));
  if (element.isInteger(32))
    return Numbers(extents, elementsOf<int32_t>(*view));
  if (element.isInteger(16))
    return Numbers(extents, isUnsigned ? elementsOf<uint16_t>(*view) : elementsOf<int16_t>(*view));
  if (element.isInteger(8))
    return Numbers(extents, isUnsigned ? elementsOf<uint8_t>(*view) : elementsOf<int8_t>(*view));
  return std::nullopt;
}

std::optional<double> Numbers::scalar() const {
  return count() == 1 ? std::optional(values_[0]) : std::nullopt;
}

double Numbers::largest() const {
  double largest = 0;
  for (double value : values_)
    largest = std::isnan(value) ? HUGE_VAL : std::max(largest, std::abs(value));
  return largest;
}

std::vector<double> Numbers::over(ArrayRef<int64_t> shape) const {
  std::vector<double> all(llvm::product_of(shape), values_[0]);
  if (count() > 1) {
    Layout layout = Layout::plain(asExtents(shape_)).broadcast(asExtents(shape));
    ConstantView{reinterpret_cast<const char *>(values_.data()), layout, sizeof(double)}.copyTo(
        reinterpret_cast<char *>(all.data()));
  }
  return all;
}

Numbers Numbers::combined(const Numbers &other,
                          function_ref<double(double, double)> formula) const {
  Integers shape = count() > 1 ? shape_ : other.shape_;
  for (auto [extent, others] : llvm::zip(shape, other.shape_))
    extent = std::max(extent, others);
  std::vector<double> results = over(shape);
  for (auto [result, second] : llvm::zip(results, other.over(shape)))
    result = formula(result, second);
  return {shape, std::move(results)};
}

template <typename T>
Value Numbers::asConstant(const GraphBuilder &graph, int64_t rank, Type element) const {
  Shape shape = count() > 1 ? Shape(asExtents(shape_)) : Shape(rank, 1);
  return createConstant(graph.builder, graph.location, tensorOf(shape, element),
                        std::vector<T>(values_.begin(), values_.end()));
}

Value Numbers::asFloats(const GraphBuilder &graph, int64_t rank) const {
  return asConstant<float>(graph, rank, graph.builder.getF32Type());
}

Value Numbers::asIntegers(const GraphBuilder &graph, int64_t rank) const {
  return asConstant<int32_t>(graph, rank, graph.builder.getI32Type());
}

std::optional<double> scalarOf(Value tensor) {
  std::optional<Numbers> numbers = tensor ? Numbers::of(tensor) : std::nullopt;
  return numbers ? numbers->scalar() : std::nullopt;
}

} // namespace tenon
