// The OpenCL side of a target: how it is named, and what schedules assume of it.
#pragma once

#include "compiler/Options.h"
#include "ir/support/Error.h"
#include "ir/target/Target.h"

namespace tenon::opencl {

/// True for "opencl", with or without a type of device. The host is then this machine.
bool isTargetName(llvm::StringRef name);

/// What the device and the names ask for between them. OpenCL without a type means a GPU.
Expected<Device> deviceOf(const TargetOptions &options);

/// Turns the description of a host into that of its `device`.
Error adapt(Target &target, Device device, const TargetOptions &options);

} // namespace tenon::opencl
