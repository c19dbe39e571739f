// Sizes that the formulas for memory and caches share.
#pragma once

#include <cstdint>

namespace tenon {

inline constexpr int64_t floatBytes = sizeof(float);
inline constexpr int64_t cacheLineBytes = 64;

} // namespace tenon
