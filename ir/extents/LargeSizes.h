// Compares extents by how they grow, which their typical values may hide.
#pragma once

#include "ir/Extent.h"

namespace tenon {

/// The value when each symbol has its typical size, or a few dozen if that is more. At a typical
/// length of 1, a tensor that grows with the square of the length would pass for a small one.
inline int64_t atLargeSizes(Extent extent) {
  constexpr int64_t many = 64;
  auto large = [&](Extent symbol) {
    return Extent(std::min(std::max(symbol.typical(), many), symbol.highest()));
  };
  return extent.substituted(large).fixed();
}

} // namespace tenon
