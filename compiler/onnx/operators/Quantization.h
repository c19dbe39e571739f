// Quantised tensors are computed with as whole numbers in floats, and scaled afterwards. That keeps
// the weights within a byte's range, and so small in the module.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// Stands for (integers - zero) * scale. The zero point may be absent.
struct Quantized {
  Tensor integers, scale, zero;
};

/// The matrix product of what `a` and `b` stand for, in float32.
Tensor realProduct(const Quantized &a, const Quantized &b);

} // namespace tenon::onnx
