// What a driver tells only about a kernel that it has built.
#pragma once

#include "runtime/opencl/Discovery.h"

namespace tenon::runtime::opencl {

struct KernelLimits {
  size_t workGroup; ///< some drivers allow every kernel less than they claim for the device
  size_t subgroup;  ///< the work-items that run in lockstep
  /// What a kernel can declare. A driver adds to that, and Mesa 22 counts it twice.
  size_t localMemoryBytes;
};

/// Builds a small kernel, once in a process for each device.
KernelLimits probe(const DeviceInfo &device);

} // namespace tenon::runtime::opencl
