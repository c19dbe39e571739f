// Makes a module of one OpenCL C program, and of the host programs that launch its kernels.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

std::unique_ptr<Backend> createOpenClBackend(Compilation &compilation);

} // namespace tenon
