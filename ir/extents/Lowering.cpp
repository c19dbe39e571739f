#include "ir/extents/Lowering.h"

#include "ir/extents/Formula.h"
#include "ir/support/Invariant.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

Expr floorDivide(Expr dividend, Expr divisor, bool mayBeNegative) {
  if (mayBeNegative)
    return select(dividend < 0, dividend - (divisor - 1), dividend) / divisor;
  return dividend.apply<mlir::arith::DivUIOp>(divisor);
}

} // namespace

bool ExtentValues::canCompute(Extent extent) const {
  return extent.isFixed() || llvm::all_of(extent.formula()->symbols, [&](Extent symbol) {
           return values_.contains(symbol.formula());
         });
}

Expr ExtentValues::operator()(Extent extent) {
  if (extent.isFixed())
    return Expr::integer(*builder_, location_, builder_->getI64Type(), extent.fixed());
  Value value = values_.lookup(extent.formula());
  if (!value) {
    value = compute(*extent.formula());
    bind(extent, value);
  }
  return {*builder_, location_, value};
}

Expr ExtentValues::compute(const Formula &formula) {
  auto operands = llvm::map_to_vector(formula.operands, std::ref(*this));
  switch (formula.kind) {
  case Formula::Variable:
    reportBug("the size " + formula.symbol.name + " is used before it is known");
  case Formula::Quotient:
    return floorDivide(operands[0],
                       formula.operands[1].lowest() < 1 ? maximum(operands[1], 1) : operands[1],
                       formula.operands[0].lowest() < 0);
  case Formula::Minimum:
    return minimum(operands[0], operands[1]);
  case Formula::Maximum:
    return maximum(operands[0], operands[1]);
  case Formula::IfZero:
    return select(equal(operands[0], 0), operands[1], operands[2]);
  case Formula::Polynomial:
    break;
  }
  // Term by term and factor by factor, so that polynomials share what they have in common.
  if (formula.terms.size() > 1) {
    Expr front = (*this)(sumOf(Terms(llvm::drop_end(formula.terms))));
    return front + (*this)(sumOf({formula.terms.back()}));
  }
  const auto &[coefficient, atoms] = formula.terms.front();
  if (coefficient != 1)
    return (*this)(productOf(atoms)) * coefficient;
  Expr front = (*this)(productOf(ArrayRef(atoms).drop_back()));
  return front * (*this)(atoms.back());
}

void lowerExtents(Block &function, ArrayRef<Extent> symbols, ValueRange values) {
  SmallVector<ExtentOp> uses;
  function.walk([&](ExtentOp op) { uses.push_back(op); });
  OpBuilder builder = OpBuilder::atBlockBegin(&function);
  ExtentValues extents(builder, builder.getUnknownLoc());
  for (auto [symbol, value] : llvm::zip_equal(symbols, values))
    extents.bind(symbol, value);
  for (ExtentOp op : uses)
    op.replaceAllUsesWith(extents(op.getValue()).value());
  for (ExtentOp op : uses)
    op.erase();
}

} // namespace tenon
