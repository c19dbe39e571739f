// Which function calls which, through branches and loops.
#include "ir/ControlFlow.h"
#include "ir/State.h"
#include "ir/extents/Formula.h"
#include "ir/support/Invariant.h"

#include "llvm/ADT/SetVector.h"

namespace tenon {
namespace {

SmallVector<mlir::FlatSymbolRefAttr, 2> calleeNamesOf(Operation *op) {
  if (auto branch = dyn_cast<BranchOp>(op))
    return {branch.getThenFunctionAttr(), branch.getElseFunctionAttr()};
  if (auto loop = dyn_cast<LoopOp>(op))
    return {loop.getBodyAttr()};
  return {};
}

/// A loop that a condition ends is expected to stop just after its counter's typical value.
int64_t expectedTrips(LoopOp loop) {
  int64_t trips = loop.getTrips() ? loop.getTrips()->typical() : INT64_MAX;
  if (loop.getCondition())
    trips = std::min(trips, loop.getCounter().typical() + 1);
  return std::max<int64_t>(trips, 1);
}

} // namespace

bool isCall(Operation *op) { return llvm::isa_and_nonnull<BranchOp, LoopOp>(op); }

bool isCarried(Value value) {
  auto loop = value.getDefiningOp<LoopOp>();
  return loop && cast<mlir::OpResult>(value).getResultNumber() < loop.getInitial().size();
}

SmallVector<FuncOp, 2> calleesOf(Operation *op) {
  return llvm::map_to_vector<2>(calleeNamesOf(op), [&](mlir::FlatSymbolRefAttr name) {
    return mlir::SymbolTable::lookupNearestSymbolFrom<FuncOp>(op, name);
  });
}

Operation *callerOf(FuncOp function) {
  if (function.isPublic() || !function->getBlock())
    return nullptr;
  auto name = mlir::FlatSymbolRefAttr::get(function);
  for (FuncOp other : function->getBlock()->getOps<FuncOp>())
    for (Operation &op : other.getOps())
      if (other != function && llvm::is_contained(calleeNamesOf(&op), name))
        return &op;
  return nullptr;
}

FuncOp modelFunctionOf(mlir::ModuleOp module) {
  for (FuncOp function : module.getOps<FuncOp>())
    if (function.isPublic())
      return function;
  reportBug("a module has no public function");
}

SmallVector<FuncOp> functionsFrom(FuncOp function) {
  llvm::SetVector<FuncOp, SmallVector<FuncOp>> functions;
  functions.insert(function);
  for (size_t next = 0; next < functions.size(); ++next)
    for (Operation &op : FuncOp(functions[next]).getOps())
      for (FuncOp callee : calleesOf(&op))
        if (callee)
          functions.insert(callee);
  return functions.takeVector();
}

bool returnsCondition(FuncOp function) {
  auto loop = llvm::dyn_cast_or_null<LoopOp>(callerOf(function));
  return loop && loop.getCondition();
}

bool hasOpenSizes(FuncOp function) {
  return stateCountOf(function) > 0 ||
         !llvm::all_of(function.getArguments(),
                       [](Value argument) { return isFixed(shapeOf(argument)); }) ||
         llvm::any_of(function.getOps(), llvm::IsaPred<RequireOp, SizeOp, BranchOp, LoopOp>);
}

std::optional<int64_t> repeatsOf(Operation *op) {
  std::optional<int64_t> repeats;
  while ((op = callerOf(op->getParentOfType<FuncOp>())))
    if (auto loop = dyn_cast<LoopOp>(op))
      repeats = saturatingMultiply(repeats.value_or(1), expectedTrips(loop));
  return repeats;
}

} // namespace tenon
