// What the quantised operators of ONNX and of ONNX Runtime share.
#pragma once

#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/tensors/Quantized.h"

namespace tenon::onnx {

/// The floats that the node's input `first` stands for. Its scale and its zero point follow it.
Tensor realInput(const Node &node, size_t first, int64_t axis = -1);

/// Quantises `real` with the node's input `scale` and the zero point after that. Without a zero
/// point, it takes the type of the input `typed`.
Tensor requantize(const Node &node, size_t scale, const Tensor &real, size_t typed = 0);

/// The floats of an int32 bias, whose scale is the product of those of its layer's two factors.
Tensor realBias(const Tensor &bias, const Tensor &inputScale, const Tensor &weightScale);

/// The rows of `quantizationOperators` in the domain com.microsoft.
std::vector<Operator> microsoftQuantizedOperators();
std::vector<Operator> blockQuantizedOperators();

} // namespace tenon::onnx
