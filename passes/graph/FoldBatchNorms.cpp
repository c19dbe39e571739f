#include "ir/Exactness.h"
#include "ir/support/Invariant.h"
#include "ir/weights/Elements.h"
#include "ir/weights/Packing.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

/// A map that multiplies its other input by, or adds to it, one constant for each channel.
struct ScaleOrShift {
  MapOp map;
  bool isScale; ///< otherwise a shift
  std::vector<float> constants;
};

std::optional<ScaleOrShift> scaleOrShiftOf(Value value, int64_t channelAxis) {
  auto map = value.hasOneUse() ? dyn_cast<MapOp>(*value.user_begin()) : nullptr;
  Operation *operation = soleOperationOf(map);
  if (!llvm::isa_and_nonnull<mlir::arith::MulFOp, mlir::arith::AddFOp>(operation) ||
      map.getInputs().size() != 2 || operation->getOperand(0) == operation->getOperand(1) ||
      !llvm::all_of(operation->getOperands(), llvm::IsaPred<mlir::BlockArgument>))
    return std::nullopt;
  Value other = map.getInputs()[0] == value ? map.getInputs()[1] : map.getInputs()[0];
  std::optional<ConstantView> view = viewConstant(other);
  if (!view)
    return std::nullopt;
  for (int64_t d = 0; d < rankOf(value); ++d)
    if (d != channelAxis && !view->layout.isUniformAlong(d))
      return std::nullopt;

  ScaleOrShift next{map, isa<mlir::arith::MulFOp>(operation), {}};
  for (int64_t offset : view->offsetsAlong(channelAxis))
    next.constants.push_back(view->at<float>(view->layout.offset.fixed() + offset));
  // An infinite scale would turn the weight's zeros into NaN.
  if (!llvm::all_of(next.constants, [](float constant) { return std::isfinite(constant); }))
    return std::nullopt;
  return next;
}

/// A new weight, since others may share the old one.
Value scaleWeight(const GraphBuilder &graph, Value weight, int64_t axis, ArrayRef<float> scales) {
  ArrayRef<Extent> shape = shapeOf(weight);
  std::vector<float> elements = elementsOf<float>(weight);
  int64_t inner = countOf(shape.drop_front(axis + 1));
  for (float *element = elements.data(); element != elements.data() + elements.size();)
    for (float scale : scales)
      for (int64_t i = 0; i < inner; ++i)
        *element++ *= scale;
  Value scaled =
      createConstant(graph.builder, graph.location, withShape(weight, shape), std::move(elements));
  scaled.getDefiningOp<ConstantOp>().setNameAttr(
      rootOf(weight).getDefiningOp<ConstantOp>().getNameAttr());
  return scaled;
}

void foldInto(Fusible kernel) {
  Value result = kernel->getResult(0), weight = kernel->getOperand(1);
  bool isConv = isa<ConvOp>(kernel);
  int64_t axis = isConv ? 1 : rankOf(result) - 1;
  int64_t channels = shapeOf(result)[axis].fixed();

  std::vector<float> scales(channels, 1), shifts(channels, 0);
  SmallVector<Operation *> folded;
  bool scaled = false;
  Value last = result;
  while (std::optional<ScaleOrShift> next = scaleOrShiftOf(last, axis)) {
    for (auto [scale, shift, constant] : llvm::zip(scales, shifts, next->constants)) {
      scale *= next->isScale ? constant : 1;
      shift = next->isScale ? shift * constant : shift + constant;
    }
    scaled |= next->isScale;
    folded.push_back(next->map);
    last = next->map;
  }
  // Scaling would take a weight that fits a narrow type, such as int8, out of it.
  if (!scaled || narrowingOf(weight).storage != Storage::Float32)
    return;

  OpBuilder builder(kernel);
  kernel->setOperand(
      1, scaleWeight({builder, kernel.getLoc()}, weight, isConv ? 0 : rankOf(weight) - 1, scales));
  if (weight.use_empty())
    eraseWithOperands(weight.getDefiningOp());

  builder.setInsertionPoint(folded.back());
  GraphBuilder graph(builder, locationOf(folded));
  Shape biasShape(rankOf(result), 1);
  biasShape[axis] = channels;
  Value bias = createConstant(builder, graph.location, withShape(result, biasShape), shifts);
  last.replaceAllUsesWith(graph.map(shapeOf(result), {result, bias}, {}, [](const Body &body) {
    return body.inputs[0] + body.inputs[1];
  }));
}

} // namespace

void foldBatchNorms(FuncOp function, ShouldStop shouldStop) {
  // Scaled terms round where the plain ones may not, so an exact sum is left alone.
  for (Fusible kernel : opsOf<Fusible>(function))
    if (kernel.getEpilogue().empty() && !isExact(kernel) && constantWeight(kernel) && !shouldStop())
      foldInto(kernel);
  eliminateDeadCode(function);
}

} // namespace tenon
