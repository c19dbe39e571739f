// Sizes that the formulas for memory and caches share.
#pragma once

#include <cstdint>

namespace tenon {

inline constexpr int64_t floatBytes = sizeof(float);

} // namespace tenon
