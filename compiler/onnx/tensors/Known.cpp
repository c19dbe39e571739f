#include "compiler/onnx/tensors/Known.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Views.h"
#include "ir/Quantization.h"

namespace tenon::onnx {
namespace {

template <typename T>
Tensor vectorOf(Graph &graph, DType type, std::vector<T> numbers) {
  graph.spendBytes(numbers.size() * sizeof(T));
  auto shaped = tensorOf({std::ssize(numbers)}, computedElement(graph.builder, type));
  return {&graph, createConstant(graph.builder, graph.location, shaped, std::move(numbers)), type};
}

template <typename Numbers>
Numbers read(const Tensor &x, DType as) {
  int64_t count = fixedSize(*x.graph, x.count(), "the length of a list of numbers");
  require(count <= limits::size, "a list of {0} numbers passes the limit of {1}", count,
          limits::size);
  Numbers numbers(count);
  if (!numbers.empty())
    x.graph->evaluate(castTo(x, as).value).copyTo(reinterpret_cast<char *>(numbers.data()));
  return numbers;
}

Value emptyOf(Graph &graph, Type element, ArrayRef<Extent> shape) {
  Shape stored(llvm::map_range(shape, [](Extent it) { return it.isOpen() ? 1 : it; }));
  Value empty =
      createConstant(graph.builder, graph.location, tensorOf(stored, element), ArrayRef<char>());
  return graph.ops().broadcast(empty, shape);
}

const Tensor &checkSingle(const Tensor &x) {
  require(x.count() == 1, "one number is needed, but shape {0} was given", toString(x.shape()));
  return x;
}

} // namespace

Tensor fromStored(Graph &graph, Value stored, DType type) {
  if (productOf(shapeOf(stored)) == 0)
    return fill(graph, type, shapeOf(stored), 0);
  if (!isHalf(type))
    return {&graph, stored, type};
  auto wide = tensorOf(shapeOf(stored), computedElement(graph.builder, type));
  return {&graph,
          DequantizeOp::create(graph.builder, graph.location, wide, stored, Value(), Value()),
          type};
}

Value toStored(const Tensor &x) {
  if (!isHalf(x.type))
    return x.value;
  Graph &graph = *x.graph;
  Type half = storedElement(graph.builder, x.type);
  if (x.count() == 0)
    return emptyOf(graph, half, x.shape());
  if (auto widened = x.value.getDefiningOp<DequantizeOp>();
      widened && elementOf(widened.getInput()) == half)
    return widened.getInput();
  return QuantizeOp::create(graph.builder, graph.location, tensorOf(x.shape(), half), x.value,
                            Value(), Value());
}

Tensor fill(Graph &graph, DType type, ArrayRef<Extent> shape, double number) {
  requireShape(graph, shape);
  Type element = computedElement(graph.builder, type);
  if (productOf(shape) == 0)
    return {&graph, emptyOf(graph, element, shape), type};
  mlir::Attribute scalar;
  if (isFloat(type))
    scalar = graph.builder.getFloatAttr(element, number);
  else
    scalar = graph.builder.getIntegerAttr(element, std::llround(number));
  auto single = tensorOf(Shape(shape.size(), 1), element);
  Value value = ConstantOp::create(graph.builder, graph.location, single,
                                   mlir::DenseElementsAttr::get(single, scalar), nullptr);
  return {&graph, graph.ops().broadcast(value, shape), type};
}

Tensor constant(Graph &graph, ArrayRef<int64_t> numbers) {
  return vectorOf(graph, DType::Int64, numbers.vec());
}

Tensor constant(Graph &graph, DType type, ArrayRef<double> numbers) {
  if (type == DType::Float64)
    return vectorOf(graph, type, numbers.vec());
  return vectorOf(graph, type, std::vector<float>(numbers.begin(), numbers.end()));
}

Tensor iota(Graph &graph, Extent count) {
  return generate(graph, DType::Int64, count, {}, {},
                  [](const Body &body) { return body.index(0); });
}

bool isKnown(const Tensor &x) { return x.graph->isKnown(x.value); }

bool isKnownFinite(const Tensor &x) {
  if (!isKnown(x))
    return false;
  if (x.count() == 0)
    return true;
  // Converting a quantised or half-float weight would spend the folding budget.
  Value source = x.value;
  if (auto widened = rootOf(source).getDefiningOp<DequantizeOp>())
    source = widened.getScale() ? Value(widened.getScale()) : widened.getInput();
  ConstantView view = x.graph->evaluate(source);
  auto allFinite = [&]<typename Bits>(Bits exponentMask) {
    std::vector<Bits> elements(countOf(shapeOf(source)));
    view.copyTo(reinterpret_cast<char *>(elements.data()));
    return llvm::none_of(elements, [&](Bits it) { return (it & exponentMask) == exponentMask; });
  };
  if (view.elementBytes == 2)
    return allFinite(uint16_t(elementOf(source).isF16() ? 0x7c00 : 0x7f80));
  return view.elementBytes == 4 ? allFinite(uint32_t{0xff} << 23)
                                : allFinite(uint64_t{0x7ff} << 52);
}

Integers knownIntegers(const Tensor &x) { return read<Integers>(x, DType::Int64); }
Shape knownExtents(const Tensor &x) { return llvm::to_vector_of<Extent, 5>(knownIntegers(x)); }
SmallVector<double> knownReals(const Tensor &x) {
  return read<SmallVector<double>>(x, DType::Float64);
}
int64_t knownInteger(const Tensor &x) { return knownIntegers(checkSingle(x))[0]; }
double knownReal(const Tensor &x) { return knownReals(checkSingle(x))[0]; }

mlir::TypedAttr knownScalar(const Tensor &x) {
  Value root = rootOf(x.value);
  if (productOf(shapeOf(root)) != 1 || !x.graph->isKnown(root))
    return nullptr;
  // A quantised layer's bias has more digits than a float32, and its pass needs them all.
  if (auto bias = root.getDefiningOp<DequantizeOp>();
      bias && elementOf(bias.getInput()).isInteger(32))
    return nullptr;
  ConstantView view = x.graph->evaluate(root);
  ArrayRef bytes(view.data + view.layout.offset.fixed() * view.elementBytes, view.elementBytes);
  return mlir::DenseElementsAttr::getFromRawBuffer(withShape(root, {}), bytes)
      .getSplatValue<mlir::TypedAttr>();
}

} // namespace tenon::onnx
