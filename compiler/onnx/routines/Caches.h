// Writing rows into a cache of fixed capacity.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// Whether `x` is one of the inputs that stay in the state, or a view of one.
bool isPartOfState(const Tensor &x);

/// `cache`, with `rows` in place of its own along `axis`. For each entry of the batch, which is
/// axis 0, they begin at that entry of the int64 `starts`; a single start serves all. They must
/// fit, unless they may wrap around the end. If `cache` is part of the state, it stays in place.
Tensor overwriteRows(const Tensor &cache, const Tensor &rows, const Tensor &starts, int64_t axis,
                     bool mayWrap = false);

} // namespace tenon::onnx
