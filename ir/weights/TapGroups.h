// How Winograd's algorithm in one dimension cuts a filter. It always interpolates at 8 points, so a
// tile of m outputs takes 9 - m taps at a time: F(m, 9 - m). A longer filter is several groups of
// taps, which count as more input channels. With a stride, a group takes every stride-th tap.
#pragma once

#include "ir/Ops.h"

namespace tenon {

struct TapGroups {
  /// 0, 1, -1, 2, -2, 1/2, -1/2 and infinity.
  static constexpr int64_t points = 8;
  static constexpr int64_t smallestTile = 4, largestTile = 7;

  TapGroups(ConvOp conv, int64_t tile)
      : taps(shapeOf(conv.getWeight())[2].fixed()), stride(conv.getStrides()[0]),
        length(points + 1 - tile) {
    for (int64_t phase = 0; phase < std::min(stride, taps); ++phase)
      for (int64_t tap = phase; tap < taps; tap += length * stride)
        firstTaps.push_back(tap);
  }

  int64_t count() const { return std::ssize(firstTaps); }

  /// Tap number `i` of a group. One past the filter's end is zero.
  int64_t tapOf(int64_t group, int64_t i) const { return firstTaps[group] + i * stride; }

  int64_t taps, stride;
  int64_t length; ///< of a group
  Integers firstTaps;
};

} // namespace tenon
