// Machine code: generates each distinct kernel once, and an entry point for each variant.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

std::unique_ptr<Backend> createCpuBackend(Compilation &compilation);

} // namespace tenon
