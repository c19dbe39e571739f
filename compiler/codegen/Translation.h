// From the loops and vectors that generators emit, and from a lowered host program, to LLVM IR.
#pragma once

#include "ir/Ops.h"
#include "ir/support/Error.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace tenon {

/// Loads the dialects that generators and `translate` use.
void loadKernelDialects(mlir::MLIRContext &context);

/// Changes `code` on the way.
Expected<std::unique_ptr<llvm::Module>> translate(mlir::ModuleOp code, llvm::LLVMContext &context);

} // namespace tenon
