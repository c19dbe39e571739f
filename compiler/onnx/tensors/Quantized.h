// Quantised tensors. Operators compute with the floats that these stand for, and
// passes/quantization/ finds the integer kernels that give the same.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// What maps integers to (integers - zero) * scale. A zero point that is absent is 0.
struct Quantization {
  Tensor scale, zero;

  /// What a vector of scales or zero points lies along. With a `block`, each of their elements
  /// covers that many along it.
  int64_t axis = -1, block = 0;
};

/// In float32. Without a scale, the integers less their zero point, in int32.
Tensor dequantize(const Tensor &integers, const Quantization &how);

/// A matrix of a fixed shape whose rows are quantised in blocks, as `tenon.block_dequantize` has
/// it.
struct BlockQuantized {
  Tensor codes, scales, zeros; ///< zero points that are absent are 0
  int64_t depth, block;
  int64_t packedBits = 0; ///< of each code in uint8 `codes`; 0 if each element is one
  bool allowsInt8Activations = false;
};

/// In float32.
Tensor dequantizeBlocks(const BlockQuantized &matrix);

/// Rounds ties to even, and saturates. `x` is divided by the scale in the float type `precision`.
Tensor quantize(const Tensor &x, const Quantization &how, DType type,
                DType precision = DType::Float32);

struct DynamicallyQuantized {
  Tensor integers;
  Quantization how;
};

/// As uint8 that span the range of `x`, widened to hold 0.
DynamicallyQuantized quantizeDynamically(const Tensor &x);

/// The floats that `x` becomes on its way through `quantizeDynamically`.
Tensor roundDynamically(const Tensor &x);

} // namespace tenon::onnx
