// The probability of each class, from those of classifiers that each decide between two.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// `wins` is [rows, classes, classes]: at (i, j) the chance that i beats j, and 0 where i is j. The
/// result is [rows, classes].
Tensor coupleProbabilities(const Tensor &wins);

} // namespace tenon::onnx
