// The code around the kernels, with the signatures of runtime/ModuleAbi.h.
#pragma once

#include "compiler/WeightPool.h"

namespace llvm {
class Function;
class Module;
} // namespace llvm

namespace tenon {

struct Step {
  std::string kernel;
  int64_t tiles;
  SmallVector<Address, 4> arguments;
};

/// Adds the `TenonKernel` that runs a range of the tiles of a generated function.
void addTileLoop(llvm::Function &kernel);

/// Adds the `TenonEntry` that launches `steps` in order.
void addEntry(llvm::Module &module, StringRef name, ArrayRef<Step> steps);

} // namespace tenon
