#include "ir/builders/Elementary.h"

#include "ir/builders/GraphBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

namespace arith = mlir::arith;
using std::numbers::pi;

namespace tenon::elementary {
namespace {

/// The binary digits of 2 / pi, 24 at a time.
constexpr int32_t twoOverPi[] = {
    0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041,
    0xfe5163, 0xabdebb, 0xc561b7, 0x246e3a, 0x424dd2, 0xe00649, 0x2eea09, 0xd1921c,
    0xfe1deb, 0x1cb129, 0xa73ee8, 0x8235f5, 0x2ebb44, 0x84e99c, 0x7026b4, 0x5f7e41,
    0x3991d6, 0x398353, 0x39f49c, 0x845f8b, 0xbdf928, 0x3b1ff8, 0x97ffde, 0x05980f,
    0xef2f11, 0x8b5a0a, 0x6d1f6d, 0x367ecf, 0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d,
    0x7527ba, 0xc7ebe5, 0xf17b3d, 0x0739f7, 0x8a5292, 0xea6bfb, 0x5fb11f, 0x8d5d08};

/// ln 2 in two parts; the first has so few digits that small multiples of it are exact.
constexpr double ln2High = 0x1.62e42fp-1, ln2Low = 0x1.df473de6af279p-26;

bool isSingle(Expr x) { return x.type().isF32(); }
int fractionBits(Expr x) { return isSingle(x) ? 23 : 52; }
int exponentBias(Expr x) { return isSingle(x) ? 127 : 1023; }

Expr bitsOf(Expr x) {
  return x.to<arith::BitcastOp>(x.builder().getIntegerType(x.type().getIntOrFloatBitWidth()));
}

/// The polynomial in `x` with the given coefficient for each power below `terms`.
Expr polynomial(Expr x, int terms, function_ref<double(int)> coefficient) {
  Expr sum = x.like(coefficient(terms - 1));
  for (int n = terms - 2; n >= 0; --n)
    sum = hornerStep(sum, x, coefficient(n));
  return sum;
}

double overFactorial(int n) { return 1 / std::tgamma(n + 1); }
double alternating(int n) { return n % 2 ? -1 : 1; }

/// 2 to the integer `n`, which must be the exponent of a normal number of the type of `like`.
Expr twoTo(Expr n, Expr like) {
  return ((n + exponentBias(like)) << fractionBits(like)).to<arith::BitcastOp>(like.type());
}

/// `x` with a denormal scaled up by 2 to the `shift`. Where the processor flushes denormals, that
/// gives a true zero, on which comparisons and tests of its bits agree.
struct Normalized {
  Expr value, shift;
};

Normalized normalized(Expr x) {
  Expr tiny = abs(x) < std::ldexp(1.0, 1 - exponentBias(x)), bits = bitsOf(x);
  return {select(tiny, x * 0x1p64, x), select(tiny, bits.like(64), bits.like(0))};
}

/// A positive, finite number as `mantissa` in [1, 2) times 2 to the integer `exponent`.
struct Binary {
  Expr mantissa, exponent;
};

Binary toBinary(Normalized number) {
  Expr x = number.value, bits = bitsOf(x);
  Expr fraction = bits & ((int64_t{1} << fractionBits(x)) - 1);
  return {(fraction | bitsOf(x.like(1))).to<arith::BitcastOp>(x.type()),
          (bits >> fractionBits(x)) - exponentBias(x) - number.shift};
}

/// The remainder of two positive, finite f32 that were widened to f64. Each step takes 28 bits of
/// the quotient, so that their product with the divisor's 24 is exact.
Expr singleRemainder(Expr x, Expr y) {
  constexpr int stride = 28, steps = 10;
  Expr inverse = 1 / y;
  for (int step = steps - 1; step >= 0; --step) {
    double scale = std::ldexp(1.0, stride * step);
    x = x - roundEven(x * (inverse * (1 / scale))) * (y * scale);
  }
  return select(x < 0, x + y, x);
}

/// The remainder of two positive, finite f64 with x >= y: long division of their mantissas, taking
/// as many bits a step as an i64 can hold.
Expr doubleRemainder(Expr x, Expr y) {
  Binary a = toBinary(normalized(x)), b = toBinary(normalized(y));
  double unit = std::ldexp(1.0, fractionBits(x));
  Expr dividend = (a.mantissa * unit).to<arith::FPToSIOp>(a.exponent.type());
  Expr modulus = (b.mantissa * unit).to<arith::FPToSIOp>(a.exponent.type());
  Expr gap = maximum(a.exponent - b.exponent, 0);
  int stride = 62 - fractionBits(x);
  auto divide = [&](Expr step, ArrayRef<Expr> rest) {
    return SmallVector<Expr>{(rest[0] << minimum(gap - step * stride, stride)) % modulus};
  };
  Body body{x.builder(), x.location()};
  Expr begin = body.integer(0), rest = body.loop(begin, gap / stride + 1, dividend, divide)[0];
  Expr half = b.exponent >> 1;
  Expr fraction = rest.to<arith::SIToFPOp>(x.type()) / unit;
  fraction = fraction * twoTo(half, x);
  return fraction * twoTo(b.exponent - half, x);
}

/// An angle as a whole number of quarter turns and a `rest` within an eighth of a turn.
struct Angle {
  Expr quarters, rest;
};

/// Payne and Hanek's reduction. Multiplies by 2 / pi in pieces so short that each product is exact
/// in f64, and drops the whole turns from each.
Angle reduceAngle(Expr x) {
  int pieces = isSingle(x) ? 5 : 9, widestSkip = isSingle(x) ? 4 : 32;
  Expr wide = toFloat(x, 64);
  SmallVector<Expr> digits;
  for (int i = 0; i < pieces + 2 * widestSkip - 1; ++i)
    digits.push_back(wide.like(i < std::ssize(twoOverPi) ? twoOverPi[i] : 0));
  // For a large x, the leading pieces give only whole turns. A binary search skips them.
  for (int skip = widestSkip; skip > 0; skip /= 2) {
    Expr isLarge = abs(wide) >= std::ldexp(4.0, fractionBits(x) + 24 * skip);
    wide = select(isLarge, wide * std::ldexp(1.0, -24 * skip), wide);
    for (int i = 0; i < pieces + skip - 1; ++i)
      digits[i] = select(isLarge, digits[i + skip], digits[i]);
  }
  SmallVector<Expr> parts{wide};
  if (!isSingle(x)) {
    Expr high = (bitsOf(wide) & -(int64_t{1} << 27)).to<arith::BitcastOp>(x.type());
    parts = {high, wide - high};
  }
  Expr quarters = wide.like(0), rest = quarters;
  for (int i = 0; i < pieces; ++i) {
    // `wide` is now below 2^(fraction bits + 26), so the later products are all far below 1.
    bool isSmall = 24 * i > fractionBits(x) + 26 + 16;
    for (Expr part : parts) {
      if (isSmall) {
        rest = rest + part * std::ldexp(1.0, -24 * (i + 1)) * digits[i];
        continue;
      }
      Expr turns = part * std::ldexp(0.25, -24 * (i + 1)) * digits[i];
      rest = rest + (turns - roundEven(turns)) * 4;
      Expr whole = roundEven(rest);
      quarters = quarters + whole;
      rest = rest - whole;
    }
  }
  unsigned width = x.type().getIntOrFloatBitWidth();
  return {toFloat(quarters, width), select(abs(x) < pi / 4, x, toFloat(rest * (pi / 2), width))};
}

Expr sineOf(Expr quarters, Expr rest) {
  int terms = isSingle(rest) ? 6 : 10;
  Expr square = rest * rest;
  Expr sine = rest * polynomial(square, terms,
                                [](int n) { return alternating(n) * overFactorial(2 * n + 1); });
  Expr cosine =
      polynomial(square, terms, [](int n) { return alternating(n) * overFactorial(2 * n); });
  Expr quadrant = quarters - 4 * floor(quarters * 0.25);
  Expr value = select(equal(quadrant, 1) | equal(quadrant, 3), cosine, sine);
  return select(quadrant >= 2, -value, value);
}

} // namespace

Expr isNan(Expr x) { return notEqual(x, x); }
Expr abs(Expr x) { return x.apply<mlir::math::AbsFOp>(); }
Expr copySign(Expr magnitude, Expr sign) { return magnitude.apply<mlir::math::CopySignOp>(sign); }
Expr floor(Expr x) { return x.apply<mlir::math::FloorOp>(); }
Expr ceil(Expr x) { return x.apply<mlir::math::CeilOp>(); }
Expr roundEven(Expr x) { return x.apply<mlir::math::RoundEvenOp>(); }
Expr truncate(Expr x) { return copySign(floor(abs(x)), x); }
Expr sqrt(Expr x) { return x.apply<mlir::math::SqrtOp>(); }

Expr hornerStep(Expr sum, Expr x, double coefficient) {
  constexpr auto fusible = arith::FastMathFlags::contract;
  Value product = arith::MulFOp::create(x.builder(), x.location(), sum, x, fusible);
  return x.with(
      arith::AddFOp::create(x.builder(), x.location(), product, x.like(coefficient), fusible));
}

Expr toFloat(Expr x, unsigned width) {
  if (x.type().getIntOrFloatBitWidth() == width)
    return x;
  return width == 64 ? x.to<arith::ExtFOp>(x.builder().getF64Type())
                     : x.to<arith::TruncFOp>(x.builder().getF32Type());
}

Expr exp(Expr x) {
  if (isSingle(x))
    return x.apply<mlir::math::ExpOp>();
  x = minimum(maximum(x, -750), 710);
  Expr n = select(isNan(x), x.like(0), roundEven(x * std::numbers::log2e));
  Expr near = polynomial(x - n * ln2High - n * ln2Low, 14, overFactorial);
  // Two factors, since 2^n alone may be out of range where the result is not.
  Expr whole = n.to<arith::FPToSIOp>(x.builder().getI32Type());
  whole = whole.to<arith::ExtSIOp>(x.builder().getI64Type());
  Expr half = whole >> 1;
  near = near * twoTo(half, x);
  return near * twoTo(whole - half, x);
}

Expr expm1(Expr x) {
  Expr near = x * polynomial(x, isSingle(x) ? 8 : 15, [](int n) { return overFactorial(n + 1); });
  return select(abs(x) < 0.5, near, exp(x) - 1);
}

Expr log(Expr x) {
  Normalized number = normalized(x);
  auto [mantissa, exponent] = toBinary(number);
  x = number.value;
  Expr high = mantissa > std::numbers::sqrt2;
  mantissa = select(high, mantissa * 0.5, mantissa);
  Expr twos = select(high, exponent + 1, exponent).to<arith::SIToFPOp>(x.type());
  Expr s = (mantissa - 1) / (mantissa + 1);
  Expr series =
      s * polynomial(s * s, isSingle(x) ? 5 : 11, [](int n) { return 2.0 / (2 * n + 1); });
  Expr regular = select(x < HUGE_VAL, twos * std::numbers::ln2 + series, x);
  return select(x > 0, regular, select(equal(x, 0), x.like(-HUGE_VAL), x.like(NAN)));
}

Expr log1p(Expr x) {
  // The quotient undoes the rounding of 1 + x.
  Expr sum = 1 + x;
  return select(equal(sum, 1) | equal(x, HUGE_VAL), x, log(sum) * (x / (sum - 1)));
}

Expr pow(Expr x, Expr y) {
  Expr base = toFloat(abs(x), 64);
  Expr size = toFloat(exp(toFloat(y, 64) * log(base)), x.type().getIntOrFloatBitWidth());
  Expr whole = equal(floor(y), y);
  if (!isSingle(x)) {
    // With no wider type to round from, small whole powers are exact only by squaring.
    Expr product = x.like(1), rest = abs(y), square = base;
    for (int bit = 0; bit < 6; ++bit, square = square * square) {
      Expr half = floor(rest * 0.5);
      product = select(equal(half * 2, rest), product, product * square);
      rest = half;
    }
    size = select(whole & equal(rest, 0), select(y < 0, 1 / product, product), size);
  }
  size = select(equal(y, 0) | equal(x, 1) | (equal(x, -1) & whole), x.like(1), size);
  Expr odd = whole & notEqual(floor(y * 0.5) * 2, y);
  Expr undefined = (normalized(x).value < 0) & (x > -HUGE_VAL) & notEqual(floor(y), y);
  return select(undefined, x.like(NAN), select(odd, copySign(size, x), size));
}

Expr erf(Expr x) {
  if (isSingle(x))
    return x.apply<mlir::math::ErfOp>();
  // A series of positive terms near 0, and the continued fraction of the complement beyond.
  Expr size = minimum(abs(x), 7), square = size * size;
  Expr series = polynomial(square, 40, [](int n) { return std::sqrt(pi) / std::tgamma(n + 1.5); });
  Expr fraction = size;
  for (int n = 26; n > 0; --n)
    fraction = size + 0.5 * n / fraction;
  Expr bell = exp(-square) * std::numbers::inv_sqrtpi;
  return copySign(select(size < 2.5, bell * size * series, 1 - bell / fraction), x);
}

Expr tanh(Expr x) {
  if (isSingle(x))
    return x.apply<mlir::math::TanhOp>();
  Expr less = expm1(-2 * abs(x));
  return copySign(less / (less + 2), x);
}

Expr sin(Expr x) {
  Angle angle = reduceAngle(x);
  return sineOf(angle.quarters, angle.rest);
}

Expr cos(Expr x) {
  Angle angle = reduceAngle(x);
  return sineOf(angle.quarters + 1, angle.rest);
}

Expr tan(Expr x) {
  Angle angle = reduceAngle(x);
  Expr sine = sineOf(angle.quarters, angle.rest);
  return sine / sineOf(angle.quarters + 1, angle.rest);
}

Expr atan(Expr x) {
  // Measured from the nearest of 0, 45 and 90 degrees.
  Expr size = abs(x);
  Expr low = size < std::numbers::sqrt2 - 1;
  Expr high = size > std::numbers::sqrt2 + 1;
  Expr t = select(low, size, select(high, -1 / size, (size - 1) / (size + 1)));
  Expr from = select(low, x.like(0), select(high, x.like(pi / 2), x.like(pi / 4)));
  int terms = isSingle(x) ? 9 : 21;
  return copySign(
      from + t * polynomial(t * t, terms, [](int n) { return alternating(n) / (2 * n + 1); }), x);
}

Expr fmod(Expr x, Expr y) {
  Expr wide = toFloat(abs(x), 64), divisor = toFloat(abs(y), 64), one = wide.like(1);
  Expr regular = (wide < HUGE_VAL) & (divisor > 0);
  Expr a = select(regular, wide, one), b = select(regular & (divisor < HUGE_VAL), divisor, one);
  Expr size = isSingle(x) ? toFloat(singleRemainder(a, b), 32) : doubleRemainder(a, b);
  return select(regular, select(wide < divisor, x, copySign(size, x)), x.like(NAN));
}

} // namespace tenon::elementary
