// An LSTM whose two products are another operator's to compute.
#pragma once

#include "compiler/onnx/Node.h"

namespace tenon::onnx {

/// The inputs of a recurrent layer that hold W and R.
inline constexpr size_t inputWeights = 1, recurrentWeights = 2;

/// `x` [..., features] times the node's input `weights` for `direction`: [..., gates * hidden].
using Projection = function_ref<Tensor(const Tensor &x, size_t weights, int64_t direction)>;

/// The node's attributes and its other inputs are as an LSTM's.
Results lstmWith(const Node &node, Projection project);

} // namespace tenon::onnx
