// A generated kernel computes one task. A thread pool calls it through a loop over a range of them.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace llvm {
class Function;
} // namespace llvm

namespace tenon {

std::string taskLoopName(llvm::StringRef kernel);

/// Defines the kernel's loop, which is a `TenonKernel` of runtime/ModuleAbi.h. Only the module's
/// own objects can see either function.
void addTaskLoop(llvm::Function &kernel);

} // namespace tenon
