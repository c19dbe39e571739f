// The discrete Fourier transform, in O(n log n) for every length.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

template <typename T>
struct Complex {
  T real, imaginary;
};

/// Transforms each row of `x` [rows, length], whose parts are floats of any type. The result is
/// float64. The inverse transform is not divided by the length.
Complex<Tensor> fourierTransform(const Complex<Tensor> &x, bool inverse);

} // namespace tenon::onnx
