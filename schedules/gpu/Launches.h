// Work-groups cannot wait for one another, so where several share a result, it takes two launches:
// the first leaves each group's part in global memory, and the second puts the parts together,
// always in the same order. A schedule for a GPU asks for that with `splits` above 1.
#pragma once

#include "ir/Ops.h"

namespace tenon::gpu {

/// The name of the knob.
inline constexpr llvm::StringLiteral splitsKnob = "splits";

/// By the schedule that was chosen for `kernel`, whatever its device.
bool hasSecondLaunch(Operation *kernel);

} // namespace tenon::gpu
