#include "ir/builders/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cfloat>

using namespace mlir::arith;

namespace tenon {
namespace {

Expr splat(OpBuilder &builder, Location location, Type type, mlir::TypedAttr scalar) {
  if (auto vector = dyn_cast<mlir::VectorType>(type))
    scalar = mlir::DenseElementsAttr::get(vector, mlir::Attribute(scalar));
  return {builder, location, mlir::arith::ConstantOp::create(builder, location, scalar)};
}

template <typename FloatOp, typename IntegerOp>
Expr binary(Expr a, Expr b) {
  return a.isFloat() ? a.apply<FloatOp>(b) : a.apply<IntegerOp>(b);
}

Expr compare(CmpFPredicate floats, CmpIPredicate integers, Expr a, Expr b) {
  if (a.isFloat())
    return a.with(CmpFOp::create(a.builder(), a.location(), floats, a, b));
  return a.with(CmpIOp::create(a.builder(), a.location(), integers, a, b));
}

} // namespace

Expr Expr::constant(OpBuilder &builder, Location location, Type type, double number) {
  Type element = mlir::getElementTypeOrSelf(type);
  if (!isa<mlir::FloatType>(element))
    return integer(builder, location, type, static_cast<int64_t>(number));
  // LLVM would reason that a denormal is not zero, while the processor then treats it as zero.
  if (std::abs(number) < (element.isF64() ? DBL_MIN : FLT_MIN))
    number = std::copysign(0.0, number);
  return splat(builder, location, type, builder.getFloatAttr(element, number));
}

Expr Expr::integer(OpBuilder &builder, Location location, Type type, int64_t number) {
  Type element = mlir::getElementTypeOrSelf(type);
  if (isa<mlir::FloatType>(element))
    return constant(builder, location, type, static_cast<double>(number));
  unsigned width = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  llvm::APInt bits = llvm::APInt(64, number, true).trunc(width);
  return splat(builder, location, type, builder.getIntegerAttr(element, bits));
}

Expr Expr::extent(OpBuilder &builder, Location location, Type type, Extent extent) {
  if (extent.isFixed())
    return integer(builder, location, type, extent.fixed());
  Expr value(builder, location, ExtentOp::create(builder, location, builder.getI64Type(), extent));
  Type element = mlir::getElementTypeOrSelf(type);
  if (isa<mlir::FloatType>(element))
    value = value.to<SIToFPOp>(element);
  else if (element != value.type())
    value = value.to<TruncIOp>(element);
  return type == element
             ? value
             : value.with(mlir::vector::BroadcastOp::create(builder, location, type, value));
}

bool Expr::isFloat() const { return isa<mlir::FloatType>(mlir::getElementTypeOrSelf(type())); }

Expr operator+(Expr a, Expr b) { return binary<AddFOp, AddIOp>(a, b); }
Expr operator-(Expr a, Expr b) { return binary<SubFOp, SubIOp>(a, b); }
Expr operator*(Expr a, Expr b) { return binary<MulFOp, MulIOp>(a, b); }
Expr operator/(Expr a, Expr b) { return binary<DivFOp, DivSIOp>(a, b); }
Expr operator%(Expr a, Expr b) { return a.apply<RemSIOp>(b); }
Expr operator&(Expr a, Expr b) { return a.apply<AndIOp>(b); }
Expr operator|(Expr a, Expr b) { return a.apply<OrIOp>(b); }
Expr operator^(Expr a, Expr b) { return a.apply<XOrIOp>(b); }
Expr operator<<(Expr a, Expr b) { return a.apply<ShLIOp>(b); }
Expr operator>>(Expr a, Expr b) { return a.apply<ShRSIOp>(b); }
Expr operator<(Expr a, Expr b) { return compare(CmpFPredicate::OLT, CmpIPredicate::slt, a, b); }
Expr operator<=(Expr a, Expr b) { return compare(CmpFPredicate::OLE, CmpIPredicate::sle, a, b); }
Expr operator>(Expr a, Expr b) { return compare(CmpFPredicate::OGT, CmpIPredicate::sgt, a, b); }
Expr operator>=(Expr a, Expr b) { return compare(CmpFPredicate::OGE, CmpIPredicate::sge, a, b); }
Expr equal(Expr a, Expr b) { return compare(CmpFPredicate::OEQ, CmpIPredicate::eq, a, b); }
Expr notEqual(Expr a, Expr b) { return compare(CmpFPredicate::UNE, CmpIPredicate::ne, a, b); }
Expr minimum(Expr a, Expr b) { return binary<MinimumFOp, MinSIOp>(a, b); }
Expr maximum(Expr a, Expr b) { return binary<MaximumFOp, MaxSIOp>(a, b); }

Expr operator-(Expr a) { return a.isFloat() ? a.apply<NegFOp>() : 0 - a; }

Expr select(Expr condition, Expr ifTrue, Expr ifFalse) {
  return condition.apply<SelectOp>(ifTrue, ifFalse);
}

Expr combine(Combiner combiner, Expr a, Expr b) {
  switch (combiner) {
  case Combiner::Sum:
    return a + b;
  case Combiner::Product:
    return a * b;
  case Combiner::Max:
    return maximum(a, b);
  case Combiner::Min:
    return minimum(a, b);
  }
  llvm_unreachable("every combiner is handled");
}

Expr identityOf(OpBuilder &builder, Location location, Combiner combiner, Type type) {
  if (combiner == Combiner::Sum || combiner == Combiner::Product)
    return Expr::integer(builder, location, type, combiner == Combiner::Product);
  bool lowest = combiner == Combiner::Max;
  Type element = mlir::getElementTypeOrSelf(type);
  if (isa<mlir::FloatType>(element))
    return Expr::constant(builder, location, type, lowest ? -HUGE_VAL : HUGE_VAL);
  unsigned width = element.getIntOrFloatBitWidth();
  return Expr::integer(builder, location, type,
                       lowest ? llvm::minIntN(width) : llvm::maxIntN(width));
}

} // namespace tenon
