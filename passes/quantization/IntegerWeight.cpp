#include "passes/quantization/IntegerWeight.h"

#include "ir/support/Invariant.h"
#include "ir/weights/Constants.h"
#include "ir/weights/Elements.h"
#include "passes/quantization/Numbers.h"
#include "passes/quantization/Signedness.h"

namespace tenon {
namespace {

/// Splitting a weight into `elements` and `excess` costs a second product. From about this share
/// of zeros, two sparse products are still faster than one dense one.
constexpr double leastZerosToSplit = 0.6;

/// A weight as [outer, depth, inner].
struct AroundDepth {
  AroundDepth(ArrayRef<Extent> shape, int64_t begin, int64_t end)
      : outer(productOf(shape.take_front(begin))),
        depth(productOf(shape.slice(begin, end - begin))), inner(productOf(shape.drop_front(end))),
        summed(shape) {
    std::fill(summed.begin() + begin, summed.begin() + end, 1);
  }

  Extent outer, depth, inner;
  Shape summed; ///< the weight's shape, with extent 1 along the depth
};

/// A constant weight's signed bytes, and the zero point of each output feature.
class ConstantWeight {
public:
  ConstantWeight(const Quantized &weight, const Numbers &zero, const AroundDepth &split)
      : source_(weight.elements), bytes_(elementsOf<int8_t>(source_)), depth_(split.depth.fixed()),
        inner_(split.inner.fixed()), summed_(split.summed), isChanged_(weight.isUnsigned) {
    int32_t offset = weight.isUnsigned ? INT8_MIN : 0;
    for (int8_t &byte : bytes_)
      byte = static_cast<int8_t>(byte ^ offset);
    for (double each : zero.over(fixed(summed_)))
      zeros_.push_back(static_cast<int32_t>(each) + offset);
  }

  IntegerWeight build(const GraphBuilder &graph) {
    std::vector<int32_t> sums(zeros_.size());
    forEachCentered([&](int8_t &, int32_t centered, int64_t feature) {
      sums[feature] = static_cast<int32_t>(int64_t{sums[feature]} + centered);
    });
    IntegerWeight weight{.sums = perFeature(graph, std::move(sums))};
    if (llvm::any_of(zeros_, [](int32_t zero) { return zero != 0; }))
      removeZeroPoint(graph, weight);
    weight.elements = isChanged_ ? likeSource(graph, std::move(bytes_)) : source_;
    if (auto made = weight.elements.getDefiningOp<ConstantOp>())
      made.setNameAttr(rootOf(source_).getDefiningOp<ConstantOp>().getNameAttr());
    return weight;
  }

private:
  /// Calls `visit` with each byte, its value less the zero point, and its output feature.
  void forEachCentered(auto visit) {
    int8_t *byte = bytes_.data();
    for (int64_t first = 0; first < std::ssize(zeros_); first += inner_)
      for (int64_t k = 0; k < depth_; ++k)
        for (int64_t feature = first; feature < first + inner_; ++feature, ++byte)
          visit(*byte, *byte - zeros_[feature], feature);
  }

  /// Subtracts the zero point from the bytes, if the differences fit a byte or are mostly zeros.
  /// Otherwise it becomes `weight.zero`, which costs a correction at run time.
  void removeZeroPoint(const GraphBuilder &graph, IntegerWeight &weight) {
    int64_t zeros = 0, outside = 0;
    forEachCentered([&](int8_t &, int32_t centered, int64_t) {
      zeros += centered == 0;
      outside += !llvm::isInt<8>(centered);
    });
    bool isSparse =
        static_cast<double>(zeros) >= leastZerosToSplit * static_cast<double>(bytes_.size());
    if (outside > 0 && !(isSparse && rankOf(source_) == 2)) {
      weight.zero = perFeature(graph, zeros_);
      return;
    }
    std::vector<int8_t> excess(outside > 0 ? bytes_.size() : 0);
    forEachCentered([&](int8_t &byte, int32_t centered, int64_t) {
      byte = static_cast<int8_t>(std::clamp<int32_t>(centered, INT8_MIN, INT8_MAX));
      if (byte != centered)
        excess[&byte - bytes_.data()] = static_cast<int8_t>(byte - centered);
    });
    isChanged_ = true;
    if (outside > 0)
      weight.excess = likeSource(graph, std::move(excess));
  }

  Value likeSource(const GraphBuilder &graph, std::vector<int8_t> bytes) const {
    return createConstant(graph.builder, graph.location, withShape(source_, shapeOf(source_)),
                          std::move(bytes));
  }

  Value perFeature(const GraphBuilder &graph, std::vector<int32_t> numbers) const {
    return createConstant(graph.builder, graph.location,
                          tensorOf(summed_, graph.builder.getI32Type()), std::move(numbers));
  }

  Value source_;
  std::vector<int8_t> bytes_;
  std::vector<int32_t> zeros_;
  int64_t depth_, inner_;
  Shape summed_;
  bool isChanged_;
};

/// For a weight that is not a constant. Its sums are computed as a product with ones.
IntegerWeight atRunTime(const GraphBuilder &graph, const Quantized &given,
                        const AroundDepth &split) {
  Quantized weight = withSignedness(graph, given, /*isUnsigned=*/false);
  Value features = graph.transpose(
      graph.reshape(weight.elements, {split.outer, split.depth, split.inner}), {0, 2, 1});
  Value sums = graph.matmul(features, onesOf(graph, {split.outer, split.depth, 1}));
  sums = graph.reshape(sums, split.summed);
  if (scalarOf(weight.zero) == 0)
    return {.elements = weight.elements, .sums = sums};
  sums = mapParameters(graph, {sums, weight.zero},
                       [&](ArrayRef<Expr> it) { return it[0] - it[1] * split.depth; });
  return {.elements = weight.elements, .zero = weight.zero, .sums = sums};
}

} // namespace

IntegerWeight IntegerWeight::of(const GraphBuilder &graph, const Quantized &weight, int64_t begin,
                                int64_t end) {
  ArrayRef<Extent> shape = shapeOf(weight.elements);
  AroundDepth split(shape, begin, end);
  std::optional<ConstantView> view = viewConstant(weight.elements);
  std::optional<Numbers> zero = Numbers::of(weight.zero);
  if (view && zero && view->layout.footprint() == productOf(shape))
    return ConstantWeight(weight, *zero, split).build(graph);
  return atRunTime(graph, weight, split);
}

Value onesOf(const GraphBuilder &graph, ArrayRef<Extent> shape) {
  // Along fixed dimensions they are all stored, as a weight that can be packed is.
  Shape stored(shape);
  for (Extent &extent : stored)
    extent = extent.isFixed() ? extent : 1;
  Value ones =
      createConstant(graph.builder, graph.location, tensorOf(stored, graph.builder.getI8Type()),
                     std::vector<int8_t>(countOf(stored), 1));
  return graph.broadcast(ones, shape);
}

} // namespace tenon
