// Scalar arithmetic that depends on the ONNX type, and is defined for all operands.
#pragma once

#include "compiler/onnx/tensors/DType.h"
#include "ir/builders/Elementary.h"

namespace tenon::onnx {

using namespace elementary;

/// As ONNX's Cast. A float that does not fit a 32 or 64-bit integer saturates, and NaN gives 0.
Expr convert(Expr x, DType from, DType to);

/// A bool, or any number, as a condition.
Expr isTrue(Expr x);
Expr isFalse(Expr x);

Expr less(DType type, Expr a, Expr b);
Expr larger(DType type, Expr a, Expr b);
Expr smaller(DType type, Expr a, Expr b);
Expr clamp(Expr x, Number auto low, Number auto high) { return minimum(maximum(x, low), high); }

/// Integers round towards zero, and division by zero gives 0.
Expr quotient(DType type, Expr a, Expr b);

/// With the sign of `a`, or of `b`. An integer's remainder by zero is 0.
Expr truncatedRemainder(DType type, Expr a, Expr b);
Expr flooredRemainder(DType type, Expr a, Expr b);

Expr sigmoid(Expr x);
Expr softplus(Expr x);
Expr gelu(Expr x, bool approximate);

} // namespace tenon::onnx
