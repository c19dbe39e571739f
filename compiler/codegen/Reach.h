// How much memory a kernel's argument spans.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// The memory from a tensor's lowest address to its highest. A kernel may touch no other.
struct Reach {
  explicit Reach(Value tensor);

  int64_t lead = 0; ///< bytes before the first element, which a backward slice has
  int64_t bytes = 0;
};

} // namespace tenon
