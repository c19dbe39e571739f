// Builds the host program, in the dialect of ir/host, of a variant whose sizes are all fixed.
#pragma once

#include "compiler/Launch.h"

namespace tenon {

/// A program whose public function `entry` makes `launches` in order. Launch i is step i.
mlir::OwningOpRef<mlir::ModuleOp> buildFixedProgram(mlir::MLIRContext &context, StringRef entry,
                                                    ArrayRef<Launch> launches);

} // namespace tenon
