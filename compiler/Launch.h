// One step of a run: a kernel, how many tasks it has, and where its tensors are.
#pragma once

#include "compiler/codegen/ByteRange.h"

namespace tenon {

class WeightPool;

/// Inputs, outputs and arenas are those of the function that a kernel is in. `Scratch` is for a
/// device that takes it as an argument.
enum class BufferKind { Input, Output, Weights, Arena, Scratch };

struct Argument {
  BufferKind buffer;
  int64_t index; ///< of the input, the output or the arena
  Extent offset; ///< the bytes from the start of the buffer to the address that the kernel gets
  ByteRange range;
  Value tensor; ///< null for scratch
};

struct Launch {
  std::string kernel;
  Extent tasks;
  SmallVector<Argument, 4> arguments;
  SmallVector<Extent> sizes; ///< passed after the arguments
  Extent scratchBytes = 0;   ///< for each thread, or all that a `Scratch` argument takes
};

/// Where the first element of a lowered function's tensor is. A weight joins the pool.
Argument locate(Value tensor, WeightPool &weights);

/// The same for each of a kernel's tensors.
SmallVector<Argument, 4> locateArguments(Operation *kernel, WeightPool &weights);

} // namespace tenon
