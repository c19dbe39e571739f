// Makes a module of one OpenCL C program, and of the launches that docs/formats.md describes.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

std::unique_ptr<Backend> createOpenClBackend(Compilation &compilation);

} // namespace tenon
