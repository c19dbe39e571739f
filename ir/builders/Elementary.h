// Elementary functions of f32 and f64 scalars, built from the closed set of ops in Ops.td. They
// hold over the whole range, infinities and NaN included, whether or not the processor flushes
// denormals. All but the f64 `fmod` are free of branches.
#pragma once

#include "ir/builders/Expr.h"

namespace tenon::elementary {

Expr isNan(Expr x);
Expr abs(Expr x);
Expr copySign(Expr magnitude, Expr sign);
Expr floor(Expr x);
Expr ceil(Expr x);
Expr roundEven(Expr x);
Expr truncate(Expr x);
Expr sqrt(Expr x);

/// A step of Horner's rule, `sum * x + coefficient`, which a target may round only once.
Expr hornerStep(Expr sum, Expr x, double coefficient);

/// `x` as an f32 or an f64.
Expr toFloat(Expr x, unsigned width);

Expr exp(Expr x);
Expr expm1(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
Expr pow(Expr x, Expr y);
Expr erf(Expr x);
Expr tanh(Expr x);

Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);
Expr atan(Expr x);

/// The exact remainder with the sign of `x`, as C's fmod.
Expr fmod(Expr x, Expr y);

} // namespace tenon::elementary
