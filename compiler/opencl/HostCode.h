// An OpenCL module is not tied to a host, so its host programs are compiled for every architecture
// that the runtime runs on.
#pragma once

#include "ir/Ops.h"
#include "ir/support/Error.h"

#include <map>

namespace tenon::opencl {

/// A module's blobs, by name.
using Blobs = std::map<std::string, std::string>;

/// Adds the blob `<entry>.<arch>` for each architecture: machine code that starts with `entry`, and
/// needs no loader and no optional CPU feature. Changes `program` on the way.
Error addHostCode(mlir::ModuleOp program, StringRef entry, Blobs &blobs);

} // namespace tenon::opencl
