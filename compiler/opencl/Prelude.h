// The pragmas, macros and functions of OpenCL C that printed kernels rely on.
#pragma once

#include "ir/Ops.h"

namespace tenon::opencl {

/// What a program must start with, if the rest of it is `kernels`.
std::string preludeFor(StringRef kernels);

} // namespace tenon::opencl
