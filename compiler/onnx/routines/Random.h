// Random numbers from a counter-based generator: each element is a function of a key and its own
// position, so no thread depends on another.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// The key of one draw. It differs from run to run and from trip to trip of the loops around it.
/// It follows from `seed` if there is one, and otherwise from the module's seed and `name`.
Tensor randomKey(Graph &graph, StringRef name, std::optional<double> seed);

/// Floats of `type` in [0, 1), with all the digits that it has.
Tensor uniform(const Tensor &key, DType type, ArrayRef<Extent> shape);

/// Floats of `type` with mean 0 and variance 1.
Tensor normal(const Tensor &key, DType type, ArrayRef<Extent> shape);

} // namespace tenon::onnx
