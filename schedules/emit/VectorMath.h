// Float32 functions made of multiply-adds and selects, for scalars and vectors alike. Each passes
// NaN through, and is within 4e-7 of the true value, relative to it.
#pragma once

#include "ir/builders/Expr.h"

namespace tenon {

/// a * b + c, in one rounding where the target has that.
Expr multiplyAdd(Expr a, Expr b, Expr c);

/// Results below 1.7e-38 are exactly 0.
Expr vectorExp(Expr x);
/// One step cheaper, for x <= 0. This one also takes float64, to within 4e-16.
Expr vectorExpOfNegative(Expr x);
Expr vectorErf(Expr x);
Expr vectorTanh(Expr x);

/// The same as `combine`, but for the sign of a zero, in the fewest instructions.
Expr vectorCombine(Combiner combiner, Expr a, Expr b);

} // namespace tenon
