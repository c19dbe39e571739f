// The CPU as a device.
#pragma once

#include "runtime/Device.h"
#include "runtime/LoadOptions.h"
#include "runtime/file/ModuleFile.h"

namespace tenon::runtime {

/// How many threads may share a run, counting the caller.
int threadsFor(const Manifest &manifest, const LoadOptions &options);

/// Fails with TENON_UNSUPPORTED, before any code is loaded, unless this CPU can run all `variants`.
/// `file` must outlive the result.
std::unique_ptr<Program> loadOnCpu(const ModuleFile &file, std::span<const Variant *const> variants,
                                   const LoadOptions &options);

} // namespace tenon::runtime
