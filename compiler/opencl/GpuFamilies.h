// What a device's description does not say, but its vendor implies.
#pragma once

#include "ir/target/GpuModel.h"

#include "llvm/Support/JSON.h"

namespace tenon::opencl {

/// `device` is as `tenon devices --json` lists it. What it leaves out stays as for any GPU.
GpuModel gpuModelOf(const llvm::json::Object &device);

/// For no device in particular: its defaults load on all.
GpuModel portableGpuModel();

} // namespace tenon::opencl
