#include "passes/quantization/Signedness.h"

#include "ir/weights/Constants.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace tenon {
namespace {

constexpr int32_t topBit = 128;

bool isFlip(Operation *op) {
  auto map = llvm::dyn_cast_or_null<MapOp>(op);
  auto exclusiveOr = llvm::dyn_cast_or_null<mlir::arith::XOrIOp>(soleOperationOf(map));
  llvm::APInt mask;
  return exclusiveOr && isa<mlir::BlockArgument>(exclusiveOr.getLhs()) &&
         mlir::matchPattern(exclusiveOr.getRhs(), mlir::m_ConstantInt(&mask)) &&
         mask.isSignMask() && map.getInputs().size() == 1;
}

/// A map, or a constant if `bytes` is one.
Value flip(const GraphBuilder &graph, Value bytes) {
  return mapParameters(graph, bytes, [](ArrayRef<Expr> it) { return it[0] ^ -topBit; });
}

Value movedZero(const GraphBuilder &graph, Value zero, int32_t distance) {
  return mapParameters(graph, zero, [&](ArrayRef<Expr> it) { return it[0] + distance; });
}

Quantized withFlippedElements(const GraphBuilder &graph, const Quantized &x, Value elements) {
  return {elements, x.scale, movedZero(graph, x.zero, x.isUnsigned ? -topBit : topBit),
          !x.isUnsigned};
}

/// Has each `tenon.dequantize` of `view` read the same view of `flippedRoot`.
void redirectDequantizing(OpBuilder &builder, Value view, Value flippedRoot) {
  for (Operation *user : llvm::to_vector(view.getUsers())) {
    if (isView(user)) {
      redirectDequantizing(builder, user->getResult(0), flippedRoot);
    } else if (auto op = dyn_cast<DequantizeOp>(user)) {
      GraphBuilder graph = GraphBuilder::before(builder, op);
      Quantized x = withFlippedElements(graph, Quantized::of(op),
                                        replayViews(graph, viewsOf(view), flippedRoot));
      op.getInputMutable().assign(x.elements);
      op.getZeroMutable().assign(x.zero);
      op.setUnsignedInput(x.isUnsigned);
    }
  }
}

/// An op that makes the flipped result of `producer` with no more work, if there is one.
Value rebuildFlipped(const GraphBuilder &graph, Operation *producer) {
  if (auto op = llvm::dyn_cast_or_null<QuantizeOp>(producer)) {
    int32_t distance = op.getHigh() >= topBit ? -topBit : topBit;
    return QuantizeOp::create(graph.builder, op.getLoc(), op.getType(), op.getInput(),
                              op.getScale(), movedZero(graph, op.getZero(), distance),
                              op.getLow() + distance, op.getHigh() + distance);
  }
  auto concat = llvm::dyn_cast_or_null<ConcatOp>(producer);
  if (!concat)
    return nullptr;
  SmallVector<Value> parts;
  // Flipping one part may replace another.
  for (size_t i = 0; i < concat.getInputs().size(); ++i)
    parts.push_back(flipped(graph, concat.getInputs()[i]));
  return graph.concat(parts, static_cast<int64_t>(concat.getAxis()));
}

Value flippedRoot(Value root) {
  OpBuilder builder(root.getContext());
  builder.setInsertionPointAfterValue(root);
  GraphBuilder graph(builder, root.getLoc());
  Operation *producer = root.getDefiningOp();
  if (viewConstant(root))
    return flip(graph, root);

  Value result = isFlip(producer) ? producer->getOperand(0) : rebuildFlipped(graph, producer);
  if (!result)
    result = flip(graph, root);
  bool isRebuilt = llvm::isa_and_nonnull<QuantizeOp, ConcatOp>(producer);
  Value unflipped = isRebuilt ? flip(graph, result) : root;

  for (Operation *user : root.getUsers())
    if (isFlip(user) && user != result.getDefiningOp())
      user->getResult(0).replaceAllUsesWith(result);
  redirectDequantizing(builder, root, result);
  if (isRebuilt)
    root.replaceAllUsesWith(unflipped);
  return result;
}

} // namespace

Value flipped(const GraphBuilder &graph, Value bytes) {
  SmallVector<Operation *> views = viewsOf(bytes);
  return replayViews(graph, views, flippedRoot(rootOf(bytes)));
}

Quantized withSignedness(const GraphBuilder &graph, const Quantized &x, bool isUnsigned) {
  return x.isUnsigned == isUnsigned ? x : withFlippedElements(graph, x, flipped(graph, x.elements));
}

} // namespace tenon
