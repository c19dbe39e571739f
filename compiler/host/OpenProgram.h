// Builds the host program of a variant with open sizes, branches or loops.
#pragma once

#include "compiler/manifest/Manifest.h"

namespace tenon {

/// `launches` are those of `stepsOf(function)`, and launch i is step i. The program's checks and
/// arenas are added to `variant`.
mlir::OwningOpRef<mlir::ModuleOp> buildOpenProgram(FuncOp function, ArrayRef<Launch> launches,
                                                   int64_t pointerBytes, WeightPool &weights,
                                                   manifest::Variant &variant);

} // namespace tenon
