// Finding the largest or smallest elements along an axis, in order.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// The positions along `axis` of the `k` largest or smallest elements: the most extreme first, and
/// the earliest first among equals. NaN counts as the largest value.
Tensor topPositions(const Tensor &x, int64_t axis, Extent k, bool largest);

} // namespace tenon::onnx
