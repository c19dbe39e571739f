// Many GPUs have no float64. A float32 model uses some all the same: for the argument of a sine, or
// the coordinates of a resize. So each kernel that does has a second form, which computes with the
// bits of its doubles in integers. It rounds as IEEE 754 does, and takes a denormal as zero.
#pragma once

#include "ir/Ops.h"

namespace tenon::opencl {

bool usesDoubles(Operation *function);

/// Leaves no f64 in a generator's `function`: each is an i64, and arithmetic on it is a call.
void softenDoubles(Operation *function);

/// The functions that those calls name, in OpenCL C. They exist only where the macro
/// EMULATE_DOUBLES does, which this defines if the driver lacks cl_khr_fp64.
StringRef softDoubleLibrary();

} // namespace tenon::opencl
