// Each function is named after the op of MLIR that it stands for.
#include "compiler/opencl/SoftDoubles.h"

namespace tenon::opencl {

StringRef softDoubleLibrary() {
  return R"(
#if !defined(cl_khr_fp64) && !defined(EMULATE_DOUBLES)
#define EMULATE_DOUBLES
#endif
#ifdef EMULATE_DOUBLES
#define F64_SIGN 0x8000000000000000ul
#define F64_HALF 0x3fe0000000000000ul
#define F64_ONE 0x3ff0000000000000ul
#define F64_INFINITY 0x7ff0000000000000ul
#define F64_NAN 0x7ff8000000000000ul

ulong f64_absf(ulong a) { return a & ~F64_SIGN; }
ulong f64_negf(ulong a) { return a ^ F64_SIGN; }
ulong f64_copysign(ulong a, ulong b) { return f64_absf(a) | (b & F64_SIGN); }

// The size of a finite number is its digits times 2 to the power of its exponent less 1075.
int f64_exponent(ulong a) { return (int)(a >> 52) & 2047; }
ulong f64_digits(ulong a) { return f64_exponent(a) ? (a << 12 >> 12) | 1ul << 52 : 0; }

// The nearest to digits * 2^power. Digits that were cut short end in an extra 1, which breaks ties.
ulong f64_nearest(ulong sign, ulong digits, int power) {
  int shift = (int)clz(digits | 1), exponent = power - shift + 1086;
  digits <<= shift;
  ulong kept = digits >> 11;
  kept += (digits & 2047) + (kept & 1) > 1024;
  ulong size = exponent > 2046 ? F64_INFINITY : ((ulong)(exponent - 1) << 52) + kept;
  return f64_copysign(digits == 0 || exponent < 1 ? 0 : size, sign);
}

ulong f64_addf(ulong a, ulong b) {
  ulong large = f64_absf(a) > f64_absf(b) ? a : b, small = a ^ b ^ large;
  int gap = min(f64_exponent(large) - f64_exponent(small), 63);
  ulong whole = f64_digits(small) << 10, part = whole >> gap;
  part |= part << gap != whole;
  ulong sum = (f64_digits(large) << 10) + ((a ^ b) & F64_SIGN ? -part : part);
  ulong finite = f64_nearest(sum ? large : a & b, sum, f64_exponent(large) - 1085);
  return f64_exponent(large) < 2047 ? finite : (a ^ b) == F64_SIGN ? F64_NAN : large;
}

ulong f64_subf(ulong a, ulong b) { return f64_addf(a, f64_negf(b)); }

ulong f64_mulf(ulong a, ulong b) {
  ulong x = f64_digits(a) << 11, y = f64_digits(b) << 11, larger = max(f64_absf(a), f64_absf(b));
  ulong digits = mul_hi(x, y) | (x * y != 0);
  ulong finite = f64_nearest(a ^ b, digits, f64_exponent(a) + f64_exponent(b) - 2108);
  return larger < F64_INFINITY ? finite : digits ? f64_copysign(larger, a ^ b) : F64_NAN;
}

ulong f64_fma(ulong a, ulong b, ulong c) { return f64_addf(f64_mulf(a, b), c); }

ulong f64_divf(ulong a, ulong b) {
  ulong rest = f64_digits(a), divisor = f64_digits(b), x = f64_absf(a), y = f64_absf(b);
  if (max(x, y) > F64_INFINITY || min(x, y) == F64_INFINITY || (rest | divisor) == 0)
    return F64_NAN;
  if (x == F64_INFINITY || divisor == 0)
    return f64_copysign(F64_INFINITY, a ^ b);
  ulong digits = 0;
#pragma unroll 1
  for (int step = 0; step < 6; ++step) {
    rest <<= 10;
    digits = (digits << 10) + rest / divisor;
    rest %= divisor;
  }
  digits = y == F64_INFINITY ? 0 : digits | (rest != 0);
  return f64_nearest(a ^ b, digits, f64_exponent(a) - f64_exponent(b) - 60);
}

ulong f64_sqrt(ulong a) {
  int exponent = f64_exponent(a), odd = ~exponent & 1;
  if (exponent == 0 || a >= F64_INFINITY)
    return exponent == 0 ? a & F64_SIGN : a == F64_INFINITY ? a : F64_NAN;
  ulong pairs = f64_digits(a) << (10 + odd), root = 0, rest = 0;
#pragma unroll 1
  for (int step = 0; step < 57; ++step, pairs <<= 2) {
    rest = rest << 2 | pairs >> 62;
    ulong trial = root << 2 | 1;
    root = root << 1 | (rest >= trial);
    rest -= root & 1 ? trial : 0;
  }
  return f64_nearest(0, root | (rest != 0), (exponent - odd - 1075) / 2 - 30);
}

// The bits of the fraction of a number whose size is at least 1.
ulong f64_fraction(ulong a) { return (1ul << clamp(1075 - f64_exponent(a), 0, 52)) - 1; }

ulong f64_floor(ulong a) {
  if (f64_exponent(a) < 1023)
    return a & F64_SIGN ? F64_SIGN | (f64_exponent(a) ? F64_ONE : 0) : 0;
  return (a + (a & F64_SIGN ? f64_fraction(a) : 0)) & ~f64_fraction(a);
}

ulong f64_ceil(ulong a) { return f64_negf(f64_floor(f64_negf(a))); }

ulong f64_roundeven(ulong a) {
  if (f64_exponent(a) < 1023)
    return f64_copysign(f64_absf(a) > F64_HALF ? F64_ONE : 0, a);
  ulong fraction = f64_fraction(a), odd = fraction && (f64_digits(a) & (fraction + 1));
  return (a + (fraction >> 1) + odd) & ~fraction;
}

long f64_rank(ulong a) { return !f64_exponent(a) ? 0 : a & F64_SIGN ? -f64_absf(a) : a; }

// 1 for equal, 2 for greater, 4 for less and 8 for unordered.
uint f64_cmpf(ulong a, ulong b) {
  long x = f64_rank(a), y = f64_rank(b);
  return max(f64_absf(a), f64_absf(b)) > F64_INFINITY ? 8 : x == y ? 1 : x > y ? 2 : 4;
}

ulong f64_minimumf(ulong a, ulong b) { return f64_cmpf(a, b) == 4 || f64_cmpf(a, a) == 8 ? a : b; }
ulong f64_maximumf(ulong a, ulong b) { return f64_cmpf(a, b) == 2 || f64_cmpf(a, a) == 8 ? a : b; }

ulong f64_extf(float single) {
  ulong bits = as_uint(single), exponent = bits >> 23 & 255;
  ulong size = ((bits & 0x7fffffff) << 29) + ((exponent == 255 ? 1792ul : 896ul) << 52);
  return f64_copysign(exponent ? size : 0, bits << 32);
}

float f64_truncf(ulong a) {
  ulong size = f64_absf(a);
  long rounded = (long)((size + 0xfffffff + (size >> 29 & 1)) >> 29) - (896l << 23);
  uint bits = size > F64_INFINITY ? 0x7fc00000 : rounded < 0x800000 ? 0 : min(rounded, 0x7f800000l);
  return as_float((uint)(a >> 63) << 31 | bits);
}

ulong f64_uitofp(ulong whole) { return f64_nearest(0, whole, 0); }

// The size is found without a test of the sign, which Mesa 22 gets wrong for a widened `int`.
ulong f64_sitofp(ulong whole) {
  ulong negative = whole >> 63;
  return f64_nearest(whole, (whole ^ -negative) + negative, 0);
}

ulong f64_fptoui(ulong a) {
  return f64_exponent(a) < 1023 ? 0 : f64_digits(a) << 11 >> max(1086 - f64_exponent(a), 0);
}

ulong f64_fptosi(ulong a) { return a & F64_SIGN ? -f64_fptoui(a) : f64_fptoui(a); }
#endif
)";
}

} // namespace tenon::opencl
