// A model computes with half floats as float32: it widens its inputs and narrows its outputs. A
// cache that did so could not stay in place.
#pragma once

#include "ir/Ops.h"

namespace tenon::onnx {

/// Has the state's half floats go through concats, views and branches as they are, so that only
/// the new rows are narrowed.
void keepStateNarrow(FuncOp function);

} // namespace tenon::onnx
