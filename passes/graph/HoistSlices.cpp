// An output that is one row of each matrix, as the last position's logits are, needs only that row
// of the row-wise ops before it: the head, the final norm, and the last layer up to its attention.
#include "ir/ControlFlow.h"
#include "ir/Quantization.h"
#include "ir/Signature.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tenon {
namespace {

/// Whether `slice` takes one of several rows, and everything along the other dimensions.
bool takesOneRow(SliceOp slice) {
  Shape shape(shapeOf(slice.getInput()));
  return shape.size() >= 2 && std::exchange(shape.end()[-2], 1) != 1 &&
         shapeOf(slice) == ArrayRef(shape) &&
         llvm::all_of(slice.getSteps(), [](int64_t step) { return step == 1; });
}

/// The slice that `output` is, but for a rounding to half floats.
SliceOp sliceOf(Value output) {
  if (auto rounding = output.getDefiningOp<QuantizeOp>())
    output = rounding.getInput();
  return output.getDefiningOp<SliceOp>();
}

/// If each row of the result of `op` depends on just that row of its first few operands, gives
/// those operands. The others, such as a weight, then serve all rows alike. Otherwise it is empty.
mlir::MutableArrayRef<mlir::OpOperand> rowOperandsOf(Operation *op) {
  size_t count =
      llvm::TypeSwitch<Operation *, size_t>(op)
          .Case([](MatmulOp it) { return rankOf(it) == 2 && it.getExtras().empty(); })
          .Case<NormalizeOp, ReduceOp>([](auto it) {
            return it.getAxis() + 1 == shapeOf(it).size() && it.getExtras().empty();
          })
          .Case([](BroadcastOp it) {
            return rankOf(it) > 0 && shapeOf(it).drop_back() == shapeOf(it.getInput()).drop_back();
          })
          .Case([](ReshapeOp it) {
            return shapeOf(it).take_back() == shapeOf(it.getInput()).take_back();
          })
          .Case<QuantizeOp, DequantizeOp>([](Operation *it) { return it->getNumOperands() == 1; })
          .Default([](Operation *it) { return isElementwise(it) ? it->getNumOperands() : 0; });
  return op->getOpOperands().take_front(count);
}

/// Moves one slice above the row-wise ops whose results only it needs.
class SliceHoister {
public:
  explicit SliceHoister(SliceOp slice)
      : slice_(slice), builder_(slice), matrices_(productOf(shapeOf(slice).drop_back(2))) {
    auto needsOneRow = [&](mlir::OpOperand &use) {
      Operation *user = use.getOwner();
      return user == slice ||
             (hoistedOver_.contains(user) && use.getOperandNumber() < rowOperandsOf(user).size());
    };
    for (Operation *op = slice->getPrevNode(); op; op = op->getPrevNode())
      if (!rowOperandsOf(op).empty() && !op->use_empty() &&
          llvm::all_of(op->getUses(), needsOneRow))
        hoistedOver_.insert(op);
  }

  void run() {
    if (llvm::none_of(hoistedOver_, isKernel))
      return;
    for (Operation *op : llvm::reverse(hoistedOver_))
      rebuildForRows(op);
    slice_.replaceAllUsesWith(GraphBuilder::before(builder_, slice_)
                                  .reshape(rows_.at(slice_.getInput()), shapeOf(slice_)));
  }

private:
  /// The wanted rows of `tensor`, as a matrix.
  Value rowsOf(const GraphBuilder &graph, Value tensor) {
    if (Value known = rows_.lookup(tensor))
      return known;
    Extent columns = shapeOf(tensor).back();
    Value stacked =
        graph.reshape(tensor, {matrices_, shapeOf(slice_.getInput()).end()[-2], columns});
    return graph.reshape(graph.sliceAlong(stacked, 1, slice_.getStarts().end()[-2], 1),
                         {matrices_, columns});
  }

  /// Builds `op` again for the wanted rows alone. The new op goes just before the slice, since only
  /// there has the host program checked that those rows exist.
  void rebuildForRows(Operation *op) {
    GraphBuilder graph(builder_, op->getLoc());
    Value result = op->getResult(0);
    SmallVector<Value> operands(op->getOperands());
    for (mlir::OpOperand &use : rowOperandsOf(op))
      operands[use.getOperandNumber()] = rowsOf(graph, use.get());
    if (isa<ReshapeOp>(op)) {
      rows_[result] = operands[0];
      return;
    }
    Operation *copy = builder_.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(withShape(result, {matrices_, shapeOf(result).back()}));
    llvm::TypeSwitch<Operation *>(copy).Case<NormalizeOp, ReduceOp>([](auto it) { it.setAxis(1); });
    rows_[result] = copy->getResult(0);
  }

  SliceOp slice_;
  OpBuilder builder_;
  Extent matrices_;
  llvm::SetVector<Operation *> hoistedOver_; ///< from the last to the first
  llvm::DenseMap<Value, Value> rows_;
};

/// Moves the slice into both sides of a branch. The pass hoists it further when it runs on those.
void moveIntoSides(SliceOp slice, BranchOp branch) {
  auto result = cast<mlir::OpResult>(slice.getInput());
  auto returned = [&](FuncOp side) -> mlir::OpOperand & {
    return side.front().getTerminator()->getOpOperand(result.getResultNumber());
  };
  auto sides = calleesOf(branch);
  auto isAlike = [&](FuncOp side) { return returned(side).get().getType() == result.getType(); };
  Extent lastRow = shapeOf(result).end()[-2] - 1;
  if (!result.hasOneUse() || !llvm::all_of(sides, isAlike) || !isSurelyAtMost(0, lastRow) ||
      slice.getStarts().end()[-2] != lastRow)
    return;
  for (FuncOp side : sides) {
    mlir::OpOperand &use = returned(side);
    OpBuilder builder(use.getOwner());
    use.set(replayViews({builder, slice.getLoc()}, {slice}, use.get()));
    updateSignature(side);
  }
  result.setType(slice.getType());
  slice.replaceAllUsesWith(Value(result));
}

} // namespace

void hoistSlices(FuncOp function) {
  for (mlir::OpOperand &output : function.front().getTerminator()->getOpOperands()) {
    SliceOp slice = sliceOf(output.get());
    if (!slice || !takesOneRow(slice))
      continue;
    if (auto branch = slice.getInput().getDefiningOp<BranchOp>())
      moveIntoSides(slice, branch);
    else
      SliceHoister(slice).run();
  }
  eliminateDeadCode(function);
}

} // namespace tenon
