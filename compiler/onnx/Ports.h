// The edges of the function: the model's inputs, with static shapes or values, and its outputs.
#pragma once

#include "compiler/onnx/Scope.h"

namespace tenon::onnx {

using Dims = std::map<std::string, int64_t>;

/// Defines each input in `scope`: as a constant if `options` fixes it, and otherwise as a new
/// argument of the function. Refuses names that the model lacks, and dimensions left unbound.
void defineInputs(Scope &scope, const ImportOptions &options, const Dims &dims);

/// Ends the function by returning `outputs` under `names`.
void returnOutputs(Graph &graph, ArrayRef<StringRef> names, ArrayRef<Tensor> outputs);

} // namespace tenon::onnx
