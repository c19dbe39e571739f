// The definition of each whole op in terms of maps: the plain lowering, which kernels are tested
// against and the constant folder evaluates.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// Builds, just before `op`, maps and views that compute its result, epilogue included. `op` itself
/// stays, for the caller to replace. Null unless it is a matmul, conv, pool, reduce, compute,
/// softmax, normalize, attention, quantize or dequantize.
Value decompose(OpBuilder &builder, Operation *op);

} // namespace tenon
