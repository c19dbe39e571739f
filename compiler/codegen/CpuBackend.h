// Compiles kernels and host programs with LLVM, into a shared object, a static library or a
// WebAssembly module.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

/// It writes a module if `archive` is null.
std::unique_ptr<Backend> createCpuBackend(Compilation &compilation, ArchiveRequest *archive);

} // namespace tenon
