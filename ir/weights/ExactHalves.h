// Float32 numbers as half floats, where that loses nothing.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

namespace tenon {

/// The bits of the float16 that equals `number`, if there is one.
inline std::optional<uint16_t> asFloat16(float number) {
  constexpr uint32_t rebias = (127 - 15) << 10, droppedBits = (1 << 13) - 1;
  uint32_t sign = std::bit_cast<uint32_t>(number) >> 31 << 15;
  float size = std::abs(number);
  if (size < 0x1p-14F) {
    auto subnormal = static_cast<uint32_t>(size * 0x1p24F);
    bool isExact = static_cast<float>(subnormal) * 0x1p-24F == size;
    return isExact ? std::optional<uint16_t>(sign | subnormal) : std::nullopt;
  }
  auto bits = std::bit_cast<uint32_t>(size);
  bool isExact = size < 0x1p16F && (bits & droppedBits) == 0;
  return isExact ? std::optional<uint16_t>(sign | ((bits >> 13) - rebias)) : std::nullopt;
}

inline std::optional<uint16_t> asBFloat16(float number) {
  auto bits = std::bit_cast<uint32_t>(number);
  return bits << 16 == 0 ? std::optional<uint16_t>(bits >> 16) : std::nullopt;
}

} // namespace tenon
