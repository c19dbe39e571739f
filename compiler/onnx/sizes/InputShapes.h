// The shapes of the model's inputs, from what the file declares and what the user gives.
#pragma once

#include "compiler/Options.h"
#include "compiler/onnx/Schema.pb.h"
#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

using InputShapes = std::vector<std::pair<const proto::ValueInfoProto *, Shape>>;

/// For each input that is not a weight. A dimension that is left open becomes one of `symbols`:
/// one for each name, and for each that has none, which is then called "x[0]". Refuses names in
/// `options` that the model lacks.
InputShapes inputShapes(const proto::GraphProto &graph, const ImportOptions &options,
                        size_t variant, Symbols &symbols);

} // namespace tenon::onnx
