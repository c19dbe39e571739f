// Axes that only the run tells. They may count from the end, and how many there are is fixed, so
// every rank is known. These trade speed for generality: a known axis never comes here.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// How many `axes` lists.
int64_t countOfAxes(const Tensor &axes);

/// A vector with an element for each of `rank` axes: that of `values` for those in `axes`, and
/// `fallback` for the others.
Tensor perAxis(const Tensor &values, const Tensor &axes, int64_t rank, double fallback);

/// The shape of `x` without `axes`, with 1 along them, or with them inserted.
Shape shapeWithout(const Tensor &x, const Tensor &axes);
Shape shapeWithOnes(const Tensor &x, const Tensor &axes);
Shape shapeWithNew(const Tensor &x, const Tensor &axes);

/// A copy of `x` with `axes` last, and the others in their order.
Tensor withAxesLast(const Tensor &x, const Tensor &axes);

/// `x` as [all before `axis`, `axis`, all after it].
Tensor around(const Tensor &x, const Tensor &axis);

} // namespace tenon::onnx
