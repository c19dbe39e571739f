// Lowers the host ops that only a program with open sizes has: its variables, its checks, and its
// requests to `TenonMemory`.
#pragma once

#include "compiler/codegen/AbiBuilder.h"

namespace tenon {

/// Emits the code of `op` at the builder's position, and gives its result if it has one.
Value lowerOpenOp(AbiBuilder &abi, Operation *op);

} // namespace tenon
