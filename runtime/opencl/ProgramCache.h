// Builds OpenCL programs, and keeps their binaries on disk.
//
// The cache is in TENON_CACHE_DIR, XDG_CACHE_HOME/tenon or ~/.cache/tenon; an empty TENON_CACHE_DIR
// turns it off. A damaged entry or an unwritable folder costs a build, and is never an error.
#pragma once

#include "runtime/opencl/Connection.h"

namespace tenon::runtime::opencl {

/// A failed build's error has the driver's log.
ProgramHandle buildProgram(const Connection &connection, std::string_view source,
                           const std::string &options);

} // namespace tenon::runtime::opencl
