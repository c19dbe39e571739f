#pragma once

#include "ir/Ops.h"

namespace tenon {

/// Has each attention over a cache that grows in a state give a stretch of the keys to each of
/// `threads`, in runs of few queries. A map then joins their softmaxes.
void splitKeys(FuncOp function, int64_t threads);

} // namespace tenon
