// How long sums of floats are cut up. The error of one running sum grows with its length, and after
// 2^24 like terms a float32 sum stops moving. Summing blocks, then blocks of those sums and so on,
// leaves an error that grows only with the logarithm, for one more addition a block.
#pragma once

#include <cstdint>

namespace tenon {

/// Up to this many terms, one running sum is about as accurate as blocks.
inline constexpr int64_t longestRunningSum = 64;

/// How many terms, or sums of the level below, make a block.
inline constexpr int64_t sumRadix = 16;

/// The terms in each block of the top level of a sum of `count`; 1 for one running sum.
constexpr int64_t sumBlockOf(int64_t count) {
  int64_t block = 1;
  while (count > longestRunningSum && block * sumRadix < count)
    block *= sumRadix;
  return block;
}

} // namespace tenon
