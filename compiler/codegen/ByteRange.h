// How much memory a kernel's argument spans.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// The memory from a tensor's lowest address to its highest. A kernel may touch no other.
struct ByteRange {
  int64_t bytes = 0;
  /// Where the first element is in the range. It is 0 unless a stride is negative.
  int64_t firstElement = 0;
};

ByteRange byteRangeOf(Value tensor);

} // namespace tenon
