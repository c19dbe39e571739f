// The coefficients are minimax fits of the relative error, rounded to float32.
#include "schedules/emit/VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <numbers>

namespace tenon {
namespace {

/// Lowest power first.
Expr polynomial(Expr x, ArrayRef<double> coefficients) {
  Expr sum = x.like(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = multiplyAdd(sum, x, x.like(coefficient));
  return sum;
}

Expr bitsOf(Expr x) { return x.to<mlir::arith::BitcastOp>(x.builder().getI32Type()); }
Expr fromBits(Expr bits) { return bits.to<mlir::arith::BitcastOp>(bits.builder().getF32Type()); }

/// x P(x^2) / Q(x^2), for an odd function that rounds to 1 from `limit` on.
Expr saturating(Expr x, double limit, ArrayRef<double> numerator, ArrayRef<double> denominator) {
  Expr size = x.apply<mlir::math::AbsFOp>(), square = x * x;
  Expr ratio = size * polynomial(square, numerator) / polynomial(square, denominator);
  Expr bounded = select(size >= limit, x.like(1), select(1 < ratio, x.like(1), ratio));
  return fromBits(bitsOf(bounded) | (bitsOf(x) & INT32_MIN));
}

/// True for a constant that is not NaN.
bool isNumber(Expr x) {
  Value scalar = x;
  if (auto splat = scalar.getDefiningOp<mlir::vector::BroadcastOp>())
    scalar = splat.getSource();
  llvm::APFloat number(0.0);
  return mlir::matchPattern(scalar, mlir::m_ConstantFloat(&number)) && !number.isNaN();
}

/// True for the negative of a square or of a magnitude, as in a Gaussian or in softplus.
bool isNeverPositive(Expr x) {
  auto negation = x.value().getDefiningOp<mlir::arith::NegFOp>();
  Operation *size = negation ? negation.getOperand().getDefiningOp() : nullptr;
  return llvm::isa_and_nonnull<mlir::math::AbsFOp>(size) ||
         (llvm::isa_and_nonnull<mlir::arith::MulFOp>(size) && llvm::all_equal(size->getOperands()));
}

/// As `vectorExpOfNegative` does for float32, with Taylor's series.
Expr expOfNegativeDouble(Expr x) {
  constexpr int terms = 14;
  constexpr double rounder = 0x1.8p52 + 1022;
  constexpr double ln2High = 0x1.62e42feep-1, ln2Low = 0x1.a39ef35793c76p-33;
  x = vectorCombine(Combiner::Max, x, x.like(-708.5));
  Expr shifted = multiplyAdd(x, x.like(std::numbers::log2e), x.like(rounder));
  Expr n = shifted - rounder;
  Expr rest = multiplyAdd(n, x.like(-ln2Low), multiplyAdd(n, x.like(-ln2High), x));
  SmallVector<double, terms> series{2};
  for (int power = 1; power < terms; ++power)
    series.push_back(series.back() / power);
  Expr exponent = shifted.to<mlir::arith::BitcastOp>(x.builder().getI64Type()) << 52;
  return polynomial(rest, series) * exponent.to<mlir::arith::BitcastOp>(x.builder().getF64Type());
}

} // namespace

Expr multiplyAdd(Expr a, Expr b, Expr c) {
  return a.isFloat() ? a.apply<mlir::math::FmaOp>(b, c) : a * b + c;
}

Expr vectorExp(Expr x) {
  return vectorExpOfNegative(isNeverPositive(x) ? x : vectorCombine(Combiner::Min, x, x.like(89)));
}

// exp(x) = 2 exp(rest) * 2^(n - 1). Taking one from n keeps the largest results in range, and makes
// the power exactly 0 at the lower bound. This holds up to x = 89.
Expr vectorExpOfNegative(Expr x) {
  if (mlir::getElementTypeOrSelf(x.type()).isF64())
    return expOfNegativeDouble(x);
  // Adding this leaves the nearest integer, as a biased exponent, in the significand's low bits.
  constexpr double rounder = 0x1.8p23 + 126;
  constexpr double ln2High = 0x1.62e4p-1, ln2Low = std::numbers::ln2 - ln2High;
  x = vectorCombine(Combiner::Max, x, x.like(-87.5));
  Expr shifted = multiplyAdd(x, x.like(std::numbers::log2e), x.like(rounder));
  Expr n = shifted - rounder;
  Expr rest = multiplyAdd(n, x.like(-ln2Low), multiplyAdd(n, x.like(-ln2High), x));
  return polynomial(rest,
                    {2, 2, 0.99999988, 0.333330422, 0.083336778, 0.0167374201, 0.00276292256}) *
         fromBits(bitsOf(shifted) << 23);
}

Expr vectorErf(Expr x) {
  return saturating(
      x, 3.9,
      {1.12837911, 0.189667612, 0.0526681915, 0.00373838074, 0.000285063114, 2.06646882e-06},
      {1, 0.501421332, 0.113819286, 0.0149143459, 0.00115738483, 3.82700237e-05});
}

Expr vectorTanh(Expr x) {
  return saturating(x, 9, {1, 0.133810267, 0.00349558913, 2.06090972e-05, 1.33546809e-08},
                    {1, 0.467143416, 0.0258769859, 0.000328563649, 7.7765668e-07});
}

Expr vectorCombine(Combiner combiner, Expr a, Expr b) {
  if (!a.isFloat() || combiner == Combiner::Sum || combiner == Combiner::Product)
    return combine(combiner, a, b);
  if (isNumber(b))
    std::swap(a, b);
  // This much is one instruction, and gives `b` if either is NaN.
  Expr chosen = select(combiner == Combiner::Max ? a > b : a < b, a, b);
  return isNumber(a) ? chosen : select(notEqual(a, a), a, chosen);
}

} // namespace tenon
