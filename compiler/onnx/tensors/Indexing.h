// Reading and writing tensors at indices that are themselves tensors.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// `indices`, which may count from the end, as int64 in [0, extent). One that is out of range is
/// refused if it is known, and otherwise fails the run.
Tensor checkIndices(const Tensor &indices, Extent extent);

/// `x` as int64 in [low, high], likewise. `role` names it in the message.
Tensor checkBetween(const Tensor &x, Extent low, Extent high, StringRef role);

/// The row-major positions in `shape` of the coordinates along the last dimension of `indices`,
/// which are checked likewise.
Tensor checkCoordinates(const Tensor &indices, ArrayRef<Extent> shape);

// The indices that the rest take are int64 and in range.

/// As ONNX's Gather. Evenly spaced known indices give a view.
Tensor gather(const Tensor &x, const Tensor &indices, int64_t axis);

/// As ONNX's GatherElements.
Tensor gatherElements(const Tensor &x, const Tensor &indices, int64_t axis);

/// A copy of `x` [B, N, W] in which, for each m in turn, row `rows[b, m]` becomes `join` of itself
/// and `updates[b, m]`.
Tensor scatterRows(const Tensor &x, const Tensor &rows, const Tensor &updates,
                   function_ref<Expr(Expr old, Expr update)> join);

} // namespace tenon::onnx
