#include "ir/ControlFlow.h"
#include "ir/Stages.h"
#include "ir/extents/Uses.h"
#include "ir/weights/Constants.h"
#include "passes/Passes.h"

namespace tenon {
namespace {

/// Whether anything in the module but `result` mentions `symbol`.
bool isMentionedApartFrom(Value result, Extent symbol) {
  Operation *call = result.getDefiningOp();
  SmallVector<Extent> others;
  for (Value sibling : call->getResults())
    if (sibling != result)
      for (Extent extent : shapeOf(sibling))
        extent.collectSymbols(others);
  for (FuncOp function : call->getParentOfType<mlir::ModuleOp>().getOps<FuncOp>())
    for (Operation &op : function.front())
      if (&op != call && llvm::is_contained(symbolsIn(&op), symbol))
        return true;
  return llvm::is_contained(others, symbol);
}

/// The results of branches and loops from which a symbol gets a value that other ops may need
/// without using the tensor.
llvm::DenseSet<Value> resultsThatGiveSizes(FuncOp function) {
  Stages stages(function);
  llvm::DenseSet<Value> results;
  for (Operation &op : function.front()) {
    if (!isCall(&op))
      continue;
    for (Value result : op.getResults()) {
      auto isGiven = [&](Extent extent) { return stages.of(extent) > stages.at(&op); };
      auto isNeeded = [&](Extent extent) {
        return isGiven(extent) &&
               (!result.use_empty() || !extent.symbol() || isMentionedApartFrom(result, extent));
      };
      if (llvm::any_of(shapeOf(result), isNeeded))
        results.insert(result);
    }
  }
  return results;
}

/// Takes the `dropped` results from a branch or a loop, and from the functions that it calls.
void dropResults(Operation *call, const llvm::BitVector &dropped) {
  for (FuncOp callee : llvm::SetVector<FuncOp>(llvm::from_range, calleesOf(call))) {
    llvm::BitVector returned(callee.getNumResults());
    for (unsigned number : dropped.set_bits())
      returned.set(number + returned.size() - dropped.size()); // after a loop's condition
    callee.front().getTerminator()->eraseOperands(returned);
    std::ignore = callee.eraseResults(returned);
  }
  mlir::IRRewriter(call).eraseOpResults(call, dropped);
}

} // namespace

void eliminateDeadCode(FuncOp function) {
  llvm::DenseSet<Value> givingSizes = resultsThatGiveSizes(function);
  auto isDead = [&](Value result) { return result.use_empty() && !givingSizes.contains(result); };
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front()))) {
    if (op.getNumResults() > 0 && llvm::all_of(op.getResults(), isDead)) {
      if (auto constant = dyn_cast<ConstantOp>(op))
        freeBlob(constant);
      op.erase();
    } else if (isCall(&op)) {
      llvm::BitVector dropped;
      for (Value result : op.getResults())
        dropped.push_back(isDead(result) && !isCarried(result));
      if (dropped.any())
        dropResults(&op, dropped);
    }
  }
}

} // namespace tenon
