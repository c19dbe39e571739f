#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Transforms/RegionUtils.h"

namespace tenon {
namespace {

/// The one element that a constant repeats, if it does.
mlir::TypedAttr repeatedElement(Value tensor) {
  std::optional<ConstantView> view = viewConstant(tensor);
  if (!view || view->layout.footprint() != 1)
    return {};
  ArrayRef bytes(view->data + view->layout.offset.fixed() * view->elementBytes, view->elementBytes);
  return mlir::DenseElementsAttr::getFromRawBuffer(withShape(tensor, {}), bytes)
      .getSplatValue<mlir::TypedAttr>();
}

/// Applies MLIR's own folds, such as x * 1, and drops what the body no longer needs.
void simplifyBody(OpBuilder &builder, Block &body) {
  for (Operation &op : llvm::make_early_inc_range(body.without_terminator())) {
    SmallVector<Value> folded;
    builder.setInsertionPoint(&op);
    if (op.getNumRegions() == 0 && succeeded(builder.tryFold(&op, folded)) && !folded.empty())
      op.replaceAllUsesWith(folded);
  }
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (mlir::isOpTriviallyDead(&op))
      op.erase();
}

void simplifyMap(OpBuilder &builder, MapOp map) {
  Block &body = map.getBody().front();
  for (auto [input, argument] : llvm::zip(map.getInputs(), body.getArguments())) {
    builder.setInsertionPointToStart(&body);
    if (mlir::TypedAttr element = repeatedElement(input))
      argument.replaceAllUsesWith(mlir::arith::ConstantOp::create(builder, map.getLoc(), element));
  }
  simplifyBody(builder, body);
  for (unsigned i = map.getInputs().size(); i-- > 0;) {
    if (body.getArgument(i).use_empty()) {
      map.getInputsMutable().erase(i);
      body.eraseArgument(i);
    }
  }
  auto yielded = dyn_cast<mlir::BlockArgument>(body.getTerminator()->getOperand(0));
  if (yielded && llvm::hasSingleElement(body))
    map.replaceAllUsesWith(map.getInputs()[yielded.getArgNumber()]);
}

bool mergesWithItsInput(Operation *view) {
  Operation *producer = view->getOperand(0).getDefiningOp();
  return producer && producer->getName() == view->getName() && !isa<SliceOp>(view);
}

} // namespace

void elideNoOps(FuncOp function) {
  OpBuilder builder(function.getContext());
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    if (auto map = dyn_cast<MapOp>(op)) {
      simplifyMap(builder, map);
    } else if (isView(&op)) {
      Value input = op.getOperand(0);
      // GraphBuilder drops a view that changes nothing, and merges two of a kind.
      if (mergesWithItsInput(&op) || input.getType() == op.getResult(0).getType())
        op.getResult(0).replaceAllUsesWith(
            replayViews(GraphBuilder::before(builder, &op), &op, input));
    } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
      if (reduce.getEpilogue().empty() && shapeOf(reduce.getInput())[reduce.getAxis()] == 1)
        reduce.replaceAllUsesWith(reduce.getInput());
    }
  }
  eliminateDeadCode(function);
}

} // namespace tenon
