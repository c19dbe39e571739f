// One step of a run: a kernel, how many tasks it has, and where its tensors are.
#pragma once

#include "compiler/codegen/ByteRange.h"

namespace tenon {

class WeightPool;

enum class BufferKind { Input, Output, Weights, Arena };

struct Argument {
  BufferKind buffer;
  int64_t index;  ///< of the input or output
  int64_t offset; ///< the bytes from the start of the buffer to the address that the kernel gets
  ByteRange range;
};

struct Launch {
  std::string kernel;
  int64_t tasks;
  SmallVector<Argument, 4> arguments;
};

/// Where the first element of each of a lowered kernel's tensors is. Its weights join the pool.
SmallVector<Argument, 4> locateArguments(Operation *kernel, WeightPool &weights);

} // namespace tenon
