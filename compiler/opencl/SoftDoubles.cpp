#include "compiler/opencl/SoftDoubles.h"

#include "ir/builders/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

namespace tenon::opencl {
namespace {

bool holdsDoubles(Type type) { return mlir::getElementTypeOrSelf(type).isF64(); }

Type asBits(Type type) {
  if (!holdsDoubles(type))
    return type;
  Type bits = mlir::IntegerType::get(type.getContext(), 64);
  auto vector = dyn_cast<mlir::VectorType>(type);
  return vector ? vector.clone(bits) : bits;
}

/// The rest of the ops on doubles only move them.
bool computesWithDoubles(Operation *op) {
  return isa<arith::ArithDialect, mlir::math::MathDialect>(op->getDialect()) &&
         !isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op) &&
         (holdsDoubles(op->getOperand(0).getType()) || holdsDoubles(op->getResult(0).getType()));
}

/// The results of `f64_cmpf` for which `predicate` holds: 1 for equal, 2 for greater, 4 for less
/// and 8 for unordered.
int64_t outcomesOf(arith::CmpFPredicate predicate) {
  // By `CmpFPredicate`: false, oeq, ogt, oge, olt, ole, one, ord, ueq, ..., une, uno, true.
  constexpr int64_t outcomes[] = {0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 8, 15};
  return outcomes[static_cast<int>(predicate)];
}

/// What `op` gives for the scalars `operands`.
Value callFor(OpBuilder &builder, Operation *op, SmallVector<Value> operands) {
  Expr first(builder, op->getLoc(), operands.front());
  if (Type wide = builder.getI64Type(); first.type().isInteger() && first.type() != wide)
    operands.front() =
        isa<arith::SIToFPOp>(op) ? first.to<arith::ExtSIOp>(wide) : first.to<arith::ExtUIOp>(wide);
  auto call = [&](Type result) {
    std::string name = ("f64_" + op->getName().stripDialect()).str();
    return first.with(
        LLVM::CallOp::create(builder, op->getLoc(), result, name, operands).getResult());
  };
  if (auto comparison = dyn_cast<arith::CmpFOp>(op))
    return notEqual(call(builder.getI32Type()) & outcomesOf(comparison.getPredicate()), 0);
  return call(mlir::getElementTypeOrSelf(op->getResult(0)));
}

Value replacementOf(Operation *op) {
  OpBuilder builder(op);
  auto type = dyn_cast<mlir::VectorType>(op->getResult(0).getType());
  if (!type)
    return callFor(builder, op, op->getOperands());
  Value vector = arith::ConstantOp::create(builder, op->getLoc(), builder.getZeroAttr(type));
  for (int64_t lane : llvm::seq(type.getNumElements())) {
    auto scalars = llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
      return mlir::vector::ExtractOp::create(builder, op->getLoc(), operand, lane);
    });
    vector = mlir::vector::InsertOp::create(builder, op->getLoc(), callFor(builder, op, scalars),
                                            vector, lane);
  }
  return vector;
}

mlir::TypedAttr bitsOf(mlir::TypedAttr constant) {
  Type bits = asBits(constant.getType());
  if (auto number = dyn_cast<mlir::FloatAttr>(constant))
    return mlir::IntegerAttr::get(bits, number.getValue().bitcastToAPInt());
  return cast<mlir::DenseElementsAttr>(constant).bitcast(mlir::getElementTypeOrSelf(bits));
}

void retype(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op); constant && holdsDoubles(constant.getType()))
    constant.setValueAttr(bitsOf(constant.getValue()));
  if (auto array = dyn_cast<LLVM::AllocaOp>(op))
    array.setElemType(asBits(array.getElemType()));
  for (Value result : op->getResults())
    result.setType(asBits(result.getType()));
  for (Region &region : op->getRegions())
    for (Value argument : region.getArguments())
      argument.setType(asBits(argument.getType()));
}

} // namespace

bool usesDoubles(Operation *function) {
  mlir::WalkResult search = function->walk([&](Operation *op) {
    return llvm::any_of(op->getResultTypes(), holdsDoubles) ? mlir::WalkResult::interrupt()
                                                            : mlir::WalkResult::advance();
  });
  return search.wasInterrupted();
}

void softenDoubles(Operation *function) {
  function->walk([](Operation *op) {
    if (!computesWithDoubles(op))
      return;
    op->getResult(0).replaceAllUsesWith(replacementOf(op));
    op->erase();
  });
  function->walk(retype);
}

} // namespace tenon::opencl
