// A minimum that passes NaNs on takes three instructions, and one that does not takes one. One pass
// over the inputs of a loop nest can show that no term is NaN, and so that the latter will do.
#pragma once

#include "ir/Compute.h"
#include "schedules/emit/Kernel.h"

namespace tenon {

/// Bounds of either sign.
struct FloatRange {
  float low, high;
};

/// A range of the inputs in which no term of `op` is NaN. Null if none is known, or if `op` is no
/// minimum or maximum of float32.
std::optional<FloatRange> safeRangeOf(ComputeOp op);

/// 0 if every element of `inputs` is in `range`, and otherwise 1.
Index scanOutside(const Emitter &emitter, ArrayRef<Buffer> inputs, FloatRange range);

} // namespace tenon
