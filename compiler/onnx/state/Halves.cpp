#include "compiler/onnx/state/Halves.h"

#include "ir/ControlFlow.h"
#include "ir/Quantization.h"
#include "ir/Signature.h"
#include "ir/State.h"
#include "ir/weights/Constants.h"
#include "passes/Rewriting.h"

namespace tenon::onnx {
namespace {

/// Has the users of `wide` read `narrow` instead, which may be the same value and is then retyped.
void widenForUsers(Value wide, Value narrow, Type half) {
  OpBuilder builder(wide.getContext());
  builder.setInsertionPointAfterValue(narrow);
  auto widened =
      DequantizeOp::create(builder, wide.getLoc(), wide.getType(), narrow, Value(), Value());
  wide.replaceAllUsesExcept(widened, widened);
  narrow.setType(tensorOf(shapeOf(narrow), half));
}

/// Passes `halves` to each branch that was passed them widened.
void passNarrow(Value halves) {
  for (Operation *user : llvm::to_vector(halves.getUsers())) {
    if (!isa<DequantizeOp>(user))
      continue;
    for (mlir::OpOperand &use : llvm::make_early_inc_range(user->getUses())) {
      auto branch = dyn_cast<BranchOp>(use.getOwner());
      if (!branch)
        continue;
      use.set(halves);
      for (FuncOp side : calleesOf(branch)) {
        Value argument =
            side.getArgument(use.getOperandNumber() - branch.getInputs().getBeginOperandIndex());
        widenForUsers(argument, argument, elementOf(halves));
        updateSignature(side);
        passNarrow(argument);
      }
    }
  }
}

Value narrowed(Value wide, Type half);

void returnNarrow(FuncOp function, unsigned number, Value wide, Type half) {
  function.front().getTerminator()->setOperand(number, narrowed(wide, half));
  updateSignature(function);
}

/// `wide` as half floats, which are rounded as early as they can be.
Value narrowed(Value wide, Type half) {
  Operation *op = wide.getDefiningOp();
  if (auto widened = dyn_cast_or_null<DequantizeOp>(op);
      widened && elementOf(widened.getInput()) == half)
    return widened.getInput();

  OpBuilder builder(wide.getContext());
  builder.setInsertionPointAfterValue(wide);
  GraphBuilder graph(builder, wide.getLoc());
  mlir::RankedTensorType type = tensorOf(shapeOf(wide), half);
  if (productOf(shapeOf(wide)) == 0)
    return createConstant(builder, wide.getLoc(), type, ArrayRef<char>());
  if (isView(op) && llvm::isa_and_nonnull<DequantizeOp, ConcatOp>(rootOf(wide).getDefiningOp()))
    return replayViews(graph, op, narrowed(op->getOperand(0), half));
  if (auto concat = dyn_cast_or_null<ConcatOp>(op)) {
    auto parts =
        llvm::map_to_vector(concat.getInputs(), [&](Value it) { return narrowed(it, half); });
    Value joined = graph.concat(parts, static_cast<int64_t>(concat.getAxis()));
    widenForUsers(wide, joined, half);
    return joined;
  }
  if (llvm::isa_and_nonnull<BranchOp>(op)) {
    unsigned number = cast<mlir::OpResult>(wide).getResultNumber();
    for (FuncOp side : calleesOf(op))
      returnNarrow(side, number, side.front().getTerminator()->getOperand(number), half);
    widenForUsers(wide, wide, half);
    return wide;
  }
  return QuantizeOp::create(builder, wide.getLoc(), type, wide, Value(), Value());
}

} // namespace

void keepStateNarrow(FuncOp function) {
  for (unsigned number : llvm::seq(function.getNumResults()))
    if (std::optional<int64_t> state = stateOfResult(function, number))
      if (Value argument = stateArgumentOf(function, *state); isHalfFloat(elementOf(argument)))
        passNarrow(argument);
  for (mlir::OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    auto narrowing = result.get().getDefiningOp<QuantizeOp>();
    if (narrowing && isHalfFloat(elementOf(narrowing)) &&
        stateOfResult(function, result.getOperandNumber()))
      returnNarrow(function, result.getOperandNumber(), narrowing.getInput(), elementOf(narrowing));
  }
}

} // namespace tenon::onnx
