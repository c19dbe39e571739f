// Lowers a host program to the calls of runtime/ModuleAbi.h. Every target takes this one path.
#pragma once

#include "ir/Ops.h"
#include "ir/support/Error.h"

namespace tenon {

struct HostLoweringOptions {
  int64_t pointerBytes;
  /// Whether the kernels are linked with the program. If not, the runtime finds each by its step,
  /// and the program refers to no symbol but its own functions.
  bool linksKernels;
};

/// Rewrites the `func.func`s of `module` into ops that `translate` takes. It leaves alone the
/// kernels that may lie beside them, and declares those that do not.
Error lowerHostProgram(mlir::ModuleOp module, HostLoweringOptions options);

} // namespace tenon
