#include "compiler/onnx/tensors/Scalars.h"

#include "ir/builders/Conversions.h"

#include <numbers>

namespace arith = mlir::arith;

namespace tenon::onnx {
namespace {

unsigned widthOf(Expr x) { return x.type().getIntOrFloatBitWidth(); }

Expr resize(Expr x, Type element, bool isUnsigned) {
  if (x.type() == element)
    return x;
  if (widthOf(x) > element.getIntOrFloatBitWidth())
    return x.to<arith::TruncIOp>(element);
  return isUnsigned ? x.to<arith::ExtUIOp>(element) : x.to<arith::ExtSIOp>(element);
}

Expr toInteger(Expr x, DType to) {
  unsigned width = bitsOf(to) == 64 || to == DType::UInt32 ? 64 : 32;
  double limit = std::ldexp(1.0, static_cast<int>(width) - 1);
  Type element = x.builder().getIntegerType(width);
  Expr upperHalf = (x >= limit) & (x < (to == DType::UInt64 ? 2 * limit : limit));
  if (to == DType::UInt64)
    x = select(upperHalf, x - 2 * limit, x);
  Expr whole = select(x < limit, maximum(x, -limit), x.like(0)).to<arith::FPToSIOp>(element);
  return select(x >= limit, whole.like(to == DType::UInt64 ? -1 : llvm::maxIntN(width)), whole);
}

/// A divisor that cannot trap: 1 in place of 0, and of the -1 that overflows the lowest integer.
Expr safeDivisor(DType type, Expr b) {
  return select(isUnsigned(type) ? equal(b, 0) : equal(b, 0) | equal(b, -1), b.like(1), b);
}

/// max(x, 0) - |x| erfc(|x| / sqrt 2) / 2, which unlike 1 + erf keeps its digits for negative x.
/// The erfc is a fitted polynomial to the power of -16; the result is within 3e-7.
Expr singleGelu(Expr x) {
  Expr size = select(abs(x) < 100, abs(x), x.like(100)), power = x.like(1.68978037e-07);
  for (double coefficient : {-1.31653476e-06, 8.68824762e-06, 4.70088442e-05, 3.38925491e-05,
                             0.00328396563, 0.0211381628, 0.0498677058, 1.0})
    power = hornerStep(power, size, coefficient);
  for (int squaring = 0; squaring < 4; ++squaring)
    power = power * power;
  Expr tail = size / power;
  return maximum(x, 0) - tail * 0.5;
}

} // namespace

Expr convert(Expr x, DType from, DType to) {
  Type element = computedElement(x.builder(), to);
  if (from == to)
    return x;
  if (to == DType::Bool)
    return resize(isTrue(x), element, true);
  if (!isFloat(to)) {
    Expr whole = resize(isFloat(from) ? toInteger(x, to) : x, element, isUnsigned(from));
    return to == DType::UInt4 ? whole & 15 : to == DType::Int4 ? (whole << 4) >> 4 : whole;
  }
  if (isFloat(from))
    x = toFloat(x, element.getIntOrFloatBitWidth());
  else if (widthOf(x) < 32) // vector units convert only whole, signed words
    x = resize(x, x.builder().getI32Type(), isUnsigned(from)).to<arith::SIToFPOp>(element);
  else
    x = isUnsigned(from) ? x.to<arith::UIToFPOp>(element) : x.to<arith::SIToFPOp>(element);
  Type stored = storedElement(x.builder(), to);
  return isHalf(to) ? widenHalf(narrowToHalf(x, stored), stored) : x;
}

Expr isTrue(Expr x) { return notEqual(x, 0); }
Expr isFalse(Expr x) { return equal(x, 0); }

Expr less(DType type, Expr a, Expr b) {
  if (!isUnsigned(type))
    return a < b;
  return a.with(arith::CmpIOp::create(a.builder(), a.location(), arith::CmpIPredicate::ult, a, b));
}

Expr larger(DType type, Expr a, Expr b) {
  return isUnsigned(type) ? a.apply<arith::MaxUIOp>(b) : maximum(a, b);
}

Expr smaller(DType type, Expr a, Expr b) {
  return isUnsigned(type) ? a.apply<arith::MinUIOp>(b) : minimum(a, b);
}

Expr quotient(DType type, Expr a, Expr b) {
  if (isFloat(type))
    return a / b;
  Expr divisor = safeDivisor(type, b);
  // Where the divisor was replaced, multiplying by the real one (0 or -1) gives the answer.
  return select(equal(divisor, b),
                isUnsigned(type) ? a.apply<arith::DivUIOp>(divisor) : a / divisor, a * b);
}

Expr truncatedRemainder(DType type, Expr a, Expr b) {
  if (isFloat(type))
    return fmod(a, b);
  Expr divisor = safeDivisor(type, b);
  return isUnsigned(type) ? a.apply<arith::RemUIOp>(divisor) : a % divisor;
}

Expr flooredRemainder(DType type, Expr a, Expr b) {
  Expr rest = truncatedRemainder(type, a, b);
  if (isUnsigned(type))
    return rest;
  rest = select(isTrue(rest) & ((rest < 0) ^ (b < 0)), rest + b, rest);
  return isFloat(type) ? copySign(rest, b) : rest;
}

Expr sigmoid(Expr x) { return 1 / (1 + exp(-x)); }

Expr softplus(Expr x) {
  Expr excess = log1p(exp(-abs(x)));
  return maximum(x, 0) + excess;
}

Expr gelu(Expr x, bool approximate) {
  if (!approximate && x.type().isF32())
    return singleGelu(x);
  double slope = std::sqrt(2 / std::numbers::pi);
  Expr odd = approximate ? tanh(x * (x * x * (0.044715 * slope) + slope))
                         : erf(x * (1 / std::numbers::sqrt2));
  return x * (odd * 0.5 + 0.5);
}

} // namespace tenon::onnx
