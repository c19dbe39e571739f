#include "ir/State.h"

#include "ir/ControlFlow.h"

namespace tenon {

unsigned stateCountOf(FuncOp function) {
  return llvm::count_if(llvm::seq(function.getNumResults()),
                        [&](unsigned number) { return stateOfResult(function, number); });
}

bool hasState(FuncOp function) {
  auto keepsState = [](FuncOp it) { return !it.isPrivate() && stateCountOf(it) > 0; };
  auto module = function->getParentOfType<mlir::ModuleOp>();
  return module ? llvm::any_of(module.getOps<FuncOp>(), keepsState) : keepsState(function);
}

std::optional<int64_t> stateOfResult(FuncOp function, unsigned number) {
  auto state = function.getResultAttrOfType<mlir::IntegerAttr>(number, port::state);
  return state ? std::optional(state.getInt()) : std::nullopt;
}

mlir::BlockArgument stateArgumentOf(FuncOp function, int64_t state) {
  for (mlir::BlockArgument argument : function.getArguments())
    if (auto own =
            function.getArgAttrOfType<mlir::IntegerAttr>(argument.getArgNumber(), port::state);
        own && own.getInt() == state)
      return argument;
  return nullptr;
}

ArrayRef<Extent> bytesWrittenInPlace(FuncOp function, unsigned number) {
  auto range = function.getResultAttrOfType<ExtentsAttr>(number, port::inPlace);
  return range ? range.getValue() : ArrayRef<Extent>();
}

bool isStateFromBranch(Value value) {
  auto branch = value.getDefiningOp<BranchOp>();
  return branch &&
         stateOfResult(calleesOf(branch).front(), cast<mlir::OpResult>(value).getResultNumber());
}

SmallVector<mlir::OpOperand *> finalValuesOf(FuncOp function, unsigned number) {
  mlir::OpOperand &returned = function.front().getTerminator()->getOpOperand(number);
  auto branch = returned.get().getDefiningOp<BranchOp>();
  if (!branch)
    return {&returned};
  SmallVector<mlir::OpOperand *> values;
  for (FuncOp side : calleesOf(branch))
    values.append(finalValuesOf(side, cast<mlir::OpResult>(returned.get()).getResultNumber()));
  return values;
}

} // namespace tenon
