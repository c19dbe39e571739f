// Machine code: generates each distinct kernel once, and an entry point for each variant.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

/// It writes a module if `archive` is null.
std::unique_ptr<Backend> createCpuBackend(Compilation &compilation, ArchiveRequest *archive);

} // namespace tenon
