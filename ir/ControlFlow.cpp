#include "ir/ControlFlow.h"

#define GET_OP_CLASSES
#include "ir/ControlFlow.cpp.inc"

using mlir::LogicalResult;
using mlir::TypeRange;

namespace tenon {
namespace {

/// Extents that are open on either side are compared at run time.
bool canBe(ArrayRef<Extent> a, ArrayRef<Extent> b) {
  return llvm::equal(a, b, [](Extent x, Extent y) { return x == y || x.isOpen() || y.isOpen(); });
}

bool haveOneElementType(Type a, Type b) {
  return hasExtents(a) && hasExtents(b) &&
         cast<mlir::ShapedType>(a).getElementType() == cast<mlir::ShapedType>(b).getElementType();
}

bool canPass(TypeRange from, TypeRange to) {
  return llvm::equal(from, to, [](Type a, Type b) {
    return haveOneElementType(a, b) && canBe(shapeOf(a), shapeOf(b));
  });
}

bool isScanOf(Type part, Type whole) {
  if (!haveOneElementType(part, whole) || shapeOf(whole).empty())
    return false;
  size_t isConcatenated = shapeOf(part).size() == shapeOf(whole).size() ? 1 : 0;
  return canBe(shapeOf(part).drop_front(isConcatenated), shapeOf(whole).drop_front());
}

bool isCondition(Type type) {
  return hasExtents(type) && cast<mlir::ShapedType>(type).getElementType().isInteger(8) &&
         productOf(shapeOf(type)) == 1;
}

/// A symbol whose range holds one number is that number.
bool isSymbol(Extent extent) { return extent.isFixed() || extent.symbol(); }

LogicalResult verifyCallee(Operation *op, FuncOp callee, TypeRange operands) {
  if (!callee || callee.isPublic() || callee.isExternal())
    return op->emitOpError("must call private functions that its module defines");
  if (llvm::is_contained(functionsFrom(callee), op->getParentOp()))
    return op->emitOpError("cannot call the function that it is in");
  if (!canPass(operands, callee.getArgumentTypes()))
    return op->emitOpError("must pass what @") << callee.getName() << " takes";
  return mlir::success();
}

} // namespace

LogicalResult SizeOp::verify() {
  if (productOf(shapeOf(getInput())) != 1)
    return emitOpError("needs an input of one element");
  if (!isSymbol(getSymbol()))
    return emitOpError("can give a value only to a symbol");
  return mlir::success();
}

LogicalResult BranchOp::verify() {
  if (static_cast<bool>(getCondition()) == getTest().has_value())
    return emitOpError("needs either a condition or a test");
  if (getCondition() && !isCondition(getCondition().getType()))
    return emitOpError("needs a condition of one element");
  for (FuncOp callee : calleesOf(*this)) {
    if (failed(verifyCallee(*this, callee, getInputs().getTypes())))
      return mlir::failure();
    if (!canPass(callee.getResultTypes(), getResultTypes()))
      return emitOpError("must have the results of @") << callee.getName();
  }
  return mlir::success();
}

LogicalResult LoopOp::verify() {
  if (!isSymbol(getCounter()))
    return emitOpError("needs a symbol for its counter");
  if (getCondition() && !isCondition(getCondition().getType()))
    return emitOpError("needs a condition of one element");
  FuncOp body = calleesOf(*this).front();
  size_t conditions = getCondition() ? 1 : 0, carried = getInitial().size();
  if (failed(verifyCallee(*this, body, getOperands().drop_front(conditions).getTypes())))
    return mlir::failure();

  ArrayRef<Type> returned = body.getResultTypes();
  if (getNumResults() < carried || returned.size() != conditions + getNumResults())
    return emitOpError("needs a result for each carried value and scan output of its body");
  if (conditions > 0 && !isCondition(returned.front()))
    return emitOpError("needs a body that gives the next condition first");
  TypeRange next = returned.slice(conditions, carried), results = getResults().getTypes();
  if (!canPass(next, body.getArgumentTypes().take_front(carried)) ||
      !canPass(next, results.take_front(carried)))
    return emitOpError("must carry values that keep their type and rank");
  if (!llvm::equal(returned.drop_front(conditions + carried), results.drop_front(carried),
                   isScanOf))
    return emitOpError("must stack or concatenate the scan outputs of its body");
  return mlir::success();
}

void registerControlFlow(TenonDialect &dialect) {
  dialect.addOperations<
#define GET_OP_LIST
#include "ir/ControlFlow.cpp.inc"
      >();
}

} // namespace tenon
