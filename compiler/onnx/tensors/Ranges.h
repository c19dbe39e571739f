// Ranges as Python has them: slices whose ends are clamped, and the lengths of arithmetic series.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// x[start:end:step] along `axis`. The three are int64 scalars; the ends may count from the end,
/// or lie outside. It is a view unless the step is known only at run time.
Tensor sliceClamped(const Tensor &x, int64_t axis, const Tensor &start, const Tensor &end,
                    const Tensor &step);

/// How many of `start`, `start` + `delta`, ... come before `limit`. The three are scalars.
Extent lengthOfRange(const Tensor &start, const Tensor &limit, const Tensor &delta);

} // namespace tenon::onnx
