// Threads and work-items share the elements of a result, so a long reduction with few results
// would leave most of them idle.
#pragma once

#include "ir/Ops.h"
#include "ir/target/Target.h"

namespace tenon {

/// Expects no epilogues and no padding. Makes of each such compute one that has a result for each
/// part of its longest reduction axis, along a new first axis, and a reduction of those. On a GPU
/// it does the same to a `tenon.reduce` of any type but float32.
void splitReductions(FuncOp function, const Target &target);

} // namespace tenon
