#include "ir/builders/Conversions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

namespace arith = mlir::arith;

namespace tenon {
namespace {

constexpr int32_t singleInfinity = 0x7f800000, halfInfinity = 0x7c00;

/// What turns the exponent of a float16, shifted into place, into that of a float32.
constexpr int32_t rebias = (127 - 15) << 23;

Expr asSingle(Expr bits) { return bits.to<arith::BitcastOp>(bits.builder().getF32Type()); }
Expr asBits(Expr x) { return x.to<arith::BitcastOp>(x.builder().getI32Type()); }
Expr toSingle(Expr whole) { return whole.to<arith::SIToFPOp>(whole.builder().getF32Type()); }

/// Drops the low `count` bits, rounding to even.
Expr roundOff(Expr bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

/// The nearest float16, in the low 16 bits, to the positive float32 whose bits are `size`.
///
/// Adding a float 2^13 times as large rounds the significand to 11 bits, and leaves it in the low
/// bits of the sum. A float16 subnormal has the exponent of the least normal, and so rounds to
/// fewer.
Expr roundToFloat16(Expr size) {
  constexpr int32_t leastNormal = rebias + (1 << 23), overflow = rebias + (31 << 23);
  // The addend's exponent field exceeds the result's by 112 of bias, 13 of scale, and 1 for the
  // significand's leading bit. This, in the addend's own low bits, takes that off modulo 2^16.
  constexpr int32_t correction = -(126 << 10) & 0xffff;
  size = minimum(size, overflow);
  Expr addend = maximum(size & singleInfinity, leastNormal) + ((13 << 23) + correction);
  Expr sum = asBits(asSingle(size) + asSingle(addend));
  return sum + (addend >> 13);
}

/// clamp(round(`ratio`) + `zero`, `low`, `high`), in the type `narrow`.
///
/// Floats near 1.5 * 2^23 are one apart, so adding that rounds a number and leaves it in the low
/// bits of the sum. The bits of a larger sum are larger still.
Expr roundInto(Type narrow, Expr ratio, Expr zero, int32_t low, int32_t high) {
  constexpr float rounder = 0x1.8p23;
  int32_t count = 1 << narrow.getIntOrFloatBitWidth();
  int32_t lowest = low < 0 ? -count / 2 : 0, highest = lowest + count - 1;
  // This is one instruction, which a maximum that keeps NaN is not. The quarter rounds away, and
  // keeps the bound from being 0, for which LLVM chooses worse instructions here and below.
  Expr least = toSingle(low - zero) - 0.25;
  ratio = select(ratio > least, ratio, least);
  Expr whole = asBits(ratio + rounder) + (zero - std::bit_cast<int32_t>(rounder));
  if (high < highest)
    whole = minimum(whole, high);
  // Vectors are narrowed by instructions that saturate, which makes these two bounds free.
  return minimum(maximum(whole, lowest), highest).to<arith::TruncIOp>(narrow);
}

} // namespace

Expr widenHalf(Expr bits, Type half) {
  Expr wide = widenInteger(bits, true);
  if (half.isBF16())
    return asSingle(wide << 16);
  Expr size = wide & 0x7fff, shifted = size << 13;
  Expr subnormal = asBits(toSingle(size) * 0x1p-24);
  Expr normal = select(size < halfInfinity, shifted + rebias, shifted | singleInfinity);
  return asSingle(select(size < 0x400, subnormal, normal) | ((wide & 0x8000) << 16));
}

Expr narrowToHalf(Expr x, Type half) {
  Expr bits = asBits(x), size = bits & INT32_MAX;
  Expr rounded = half.isF16() ? roundToFloat16(size) : roundOff(minimum(size, singleInfinity), 16);
  Expr nan = bits.like(half.isF16() ? 0x7e00 : 0x7fc0);
  Expr result = select(size > singleInfinity, nan, rounded) | ((bits >> 16) & 0x8000);
  return result.to<arith::TruncIOp>(x.builder().getI16Type());
}

Expr widenInteger(Expr x, bool isUnsigned) {
  Type word = x.builder().getI32Type();
  if (x.type() == word)
    return x;
  return isUnsigned ? x.to<arith::ExtUIOp>(word) : x.to<arith::ExtSIOp>(word);
}

Value plainQuantize(const GraphBuilder &graph, QuantizeOp op) {
  Type narrow = elementOf(op);
  return graph.map(shapeOf(op), op.getOperands(), {}, [&](const Body &body) {
    Expr x = body.inputs[0];
    if (isHalfFloat(narrow))
      return narrowToHalf(x, narrow).to<arith::BitcastOp>(narrow);
    Expr scale = body.inputs[1], zero = body.inputs[2];
    return roundInto(narrow, x / scale, zero, op.getLow(), op.getHigh());
  });
}

Value plainDequantize(const GraphBuilder &graph, DequantizeOp op) {
  return graph.map(shapeOf(op), op.getOperands(), {}, [&](const Body &body) {
    Expr x = body.inputs[0];
    if (isHalfFloat(x.type()))
      return widenHalf(x.to<arith::BitcastOp>(body.builder.getI16Type()), x.type());
    Expr centered = widenInteger(x, op.getUnsignedInput()) - body.inputs.back();
    return op.getScale() ? toSingle(centered) * body.inputs[1] : centered;
  });
}

} // namespace tenon
