// The edges of the function: the model's inputs, with their shapes or values, and its outputs.
#pragma once

#include "compiler/onnx/Scope.h"
#include "compiler/onnx/sizes/InputShapes.h"

namespace tenon::onnx {

/// Defines each input in `scope`: as a constant if `options` fixes it, and otherwise as a new
/// argument of the function.
void defineInputs(Scope &scope, const ImportOptions &options, const InputShapes &shapes);

/// Ends the function by returning `outputs` under `names`.
void returnOutputs(Graph &graph, ArrayRef<StringRef> names, ArrayRef<Tensor> outputs);

} // namespace tenon::onnx
