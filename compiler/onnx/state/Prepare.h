// Work that depends only on inputs which no run changes, such as the projection of an encoder's
// output to keys and values.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// Moves that work into a branch which only a state's first run takes, and adds its results to the
/// state. Expects the whole function, with its state marked and before it is swept.
void prepareOnce(Graph &graph);

} // namespace tenon::onnx
