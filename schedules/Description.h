// What a kernel computes, as a name, a key and a count of its work. None depends on a layout, on a
// tensor's name, or on the values of a dense weight.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// "matmul", "conv", "depthwise", "pool", "map", ...
StringRef kindOf(Operation *kernel);

/// The kind and the main extents, as an identifier: "matmul_128x768x3072".
std::string describe(Operation *kernel);

/// The description and a hash of all else that bears on the best schedule, which includes the
/// epilogue and roughly how sparse the weight is.
std::string keyOf(Operation *kernel);

/// Floating-point operations when computed densely and directly.
Extent flopsOf(Operation *kernel);

/// True for a convolution with one input and one output channel in each of several groups.
bool isDepthwise(Operation *kernel);

/// Of a reduce, a softmax or a normalize.
int64_t axisOf(Operation *op);

/// The positions at which a map or a program runs its body.
ArrayRef<Extent> gridOf(Operation *op);

} // namespace tenon
