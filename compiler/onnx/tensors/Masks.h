// Picking elements by a mask, whose count only the run knows.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// The row-major positions of the elements of `mask` that are not zero, in order.
Tensor positionsIn(const Tensor &mask);

/// The same as coordinates, [rank, count].
Tensor coordinatesIn(const Tensor &mask);

// Exporters write x[mask] as GatherND, and an assignment to it as ScatterND, at the transposed
// coordinates. These two give nothing unless `indices` are such.

Tensor gatherThroughMask(const Tensor &x, const Tensor &indices);

/// A select, if `updates` are an elementwise function of what the same mask picked from tensors.
Tensor assignThroughMask(const Tensor &x, const Tensor &indices, const Tensor &updates);

} // namespace tenon::onnx
