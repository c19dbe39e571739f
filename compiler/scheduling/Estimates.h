// What the machine model predicts of a function's kernels, for the dump.
#pragma once

#include "ir/Ops.h"
#include "ir/target/Target.h"

namespace tenon {

/// Prints a line of JSON for each kernel, with the terms of its `Time`. The kernels have their
/// schedules, and their weights are not packed yet.
void printEstimates(FuncOp function, const Target &target, llvm::raw_ostream &out);

} // namespace tenon
