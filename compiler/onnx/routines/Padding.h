// Padding in each of ONNX's modes, by counts that may come from data.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// The int64 vectors `leading` and `trailing` have a count for each of `axes`; a negative one
/// crops. `mode` is that of ONNX's Pad, and the scalar `filler` is for "constant".
Tensor padAxes(Tensor x, ArrayRef<int64_t> axes, const Tensor &leading, const Tensor &trailing,
               StringRef mode, const Tensor &filler);

} // namespace tenon::onnx
