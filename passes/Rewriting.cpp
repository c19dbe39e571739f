#include "passes/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"

namespace tenon {

bool isOnlyUsedBy(Value value, Operation *user) {
  return llvm::all_of(value.getUsers(), [&](Operation *other) { return other == user; }) &&
         llvm::all_of(viewsOf(value),
                      [](Operation *view) { return view->getOperand(0).hasOneUse(); });
}

bool viewsCommute(Operation *producer, Value value) {
  return llvm::none_of(viewsOf(value), llvm::IsaPred<BroadcastOp>) &&
         llvm::all_of(producer->getOperands(), [&](Value operand) {
           std::optional<Layout> layout = layoutFromPlainRoot(operand);
           return layout && layoutFromRoot(value, *layout);
         });
}

Value replayViews(const GraphBuilder &graph, ArrayRef<Operation *> views, Value input) {
  for (Operation *view : views) {
    ArrayRef<Extent> shape = shapeOf(view->getResult(0));
    if (auto transpose = dyn_cast<TransposeOp>(view))
      input = graph.transpose(input, transpose.getPermutation());
    else if (auto slice = dyn_cast<SliceOp>(view))
      input = graph.slice(input, slice.getStarts(), slice.getSteps(), shape);
    else if (isa<BroadcastOp>(view))
      input = graph.broadcast(input, shape);
    else
      input = graph.reshape(input, shape);
  }
  return input;
}

Value undoViews(const GraphBuilder &graph, ArrayRef<Operation *> views, Value input) {
  for (Operation *view : llvm::reverse(views)) {
    if (auto transpose = dyn_cast<TransposeOp>(view))
      input = graph.transpose(input, mlir::invertPermutationVector(transpose.getPermutation()));
    else
      input = graph.reshape(input, shapeOf(view->getOperand(0)));
  }
  return input;
}

Value inlineBody(OpBuilder &builder, Region &body, ValueRange arguments) {
  mlir::IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : body.front().without_terminator())
    builder.clone(op, mapping);
  return mapping.lookup(body.front().getTerminator()->getOperand(0));
}

SmallVector<Value> moveBodyTo(Region &epilogue, MapOp map, Value fused) {
  OpBuilder builder(map.getContext());
  Block *block = builder.createBlock(&epilogue, {}, elementOf(fused), map.getLoc());
  SmallVector<Value> extras, arguments;
  for (Value input : map.getInputs()) {
    if (input != fused)
      extras.push_back(input);
    arguments.push_back(input == fused ? block->getArgument(0)
                                       : block->addArgument(elementOf(input), map.getLoc()));
  }
  YieldOp::create(builder, map.getLoc(), inlineBody(builder, map.getBody(), arguments));
  return extras;
}

Location locationOf(ArrayRef<Operation *> ops) {
  return mlir::FusedLoc::get(ops.front()->getContext(),
                             llvm::map_to_vector(ops, [](Operation *op) { return op->getLoc(); }));
}

Operation *soleOperationOf(MapOp map) {
  if (!map || !isElementwise(map))
    return nullptr;
  Block &body = map.getBody().front();
  Operation *last = body.getTerminator()->getOperand(0).getDefiningOp();
  bool alone = llvm::all_of(body.without_terminator(), [&](Operation &op) {
    return &op == last || isa<mlir::arith::ConstantOp>(op);
  });
  return alone ? last : nullptr;
}

} // namespace tenon
