// How much memory a kernel's argument spans.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// The memory from a tensor's lowest address to its highest. A kernel may touch no other.
struct ByteRange {
  Extent bytes = 0;
  /// Where the first element is in the range. It is 0 unless a stride is negative.
  Extent firstElement = 0;
};

/// Where a size is open, this holds only while the tensor is not empty.
ByteRange byteRangeOf(Value tensor);

} // namespace tenon
