#include "ir/Places.h"

#include "ir/Choices.h"

namespace tenon {

SmallVector<Extent> arenasOf(FuncOp function) {
  if (auto bytes = function->getAttrOfType<mlir::IntegerAttr>(arenaBytesAttr))
    return {bytes.getInt()};
  if (auto bytes = function->getAttrOfType<ExtentsAttr>(arenaBytesAttr))
    return llvm::to_vector(bytes.getValue());
  return {};
}

void setArenas(FuncOp function, ArrayRef<Extent> bytes) {
  if (bytes.size() == 1 && isFixed(bytes))
    function->setAttr(arenaBytesAttr, mlir::Builder(function).getI64IntegerAttr(bytes[0].fixed()));
  else
    function->setAttr(arenaBytesAttr, ExtentsAttr::get(function.getContext(), bytes));
}

int64_t arenaNumberOf(Value value) {
  auto root = cast<mlir::OpResult>(rootOf(value));
  auto numbers = root.getOwner()->getAttrOfType<mlir::DenseI64ArrayAttr>(arenaNumbersAttr);
  return numbers && root.getResultNumber() < numbers.size() ? numbers[root.getResultNumber()] : 0;
}

void setArenaNumbers(Operation *op, ArrayRef<int64_t> numbers) {
  if (llvm::all_of(numbers, [](int64_t number) { return number == 0; }))
    op->removeAttr(arenaNumbersAttr);
  else
    op->setAttr(arenaNumbersAttr, mlir::DenseI64ArrayAttr::get(op->getContext(), numbers));
}

} // namespace tenon
