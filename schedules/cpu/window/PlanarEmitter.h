// Emits a pool or a depthwise convolution for a part of one channel, with vectors along its
// columns. The input is first staged in scratch with its padding, so that the loops over taps have
// no borders to mind and need no unrolling, whatever the window's size.
#pragma once

#include "schedules/Window.h"
#include "schedules/emit/Kernel.h"

namespace tenon {

/// How a piece of the output is computed.
struct PlanarTiling {
  int64_t rows;    ///< of the output, which are computed together
  int64_t vectors; ///< of each of those rows in a register tile
  int64_t levels;  ///< of groups of taps that a pool stages
};

/// Some adjacent columns. Only the size at hand tells the count of the last ones of an open width.
struct Columns {
  Index start, count;
};

/// The groups of level 1 are this many taps, those of level 2 this many of level 1, and so on.
inline constexpr int64_t tapRadix = 4;

constexpr int64_t tapsInGroup(int64_t level) {
  return level == 0 ? 1 : tapRadix * tapsInGroup(level - 1);
}

/// The shape of the scratch for a piece of `columns` output columns. A convolution stages each
/// input row. A pool stages their combination, and then a row for each level, in which element i
/// combines the group of taps that starts at i.
Shape stagedShapeOf(Operation *op, PlanarTiling tiling, int64_t columns, int64_t lanes);

class PlanarEmitter {
public:
  /// `origin` is the image, the channel, and the output position but for its last dimension.
  PlanarEmitter(Kernel &kernel, const Buffer &staged, Point origin, PlanarTiling tiling);

  /// If the width is fixed and the start of `segment` is not a constant, its windows meet no
  /// padding along the columns.
  void emit(const Columns &segment) const;

private:
  /// Gives the vectors that hold `count` elements, from input column `column` on.
  using ColumnSource = function_ref<Values(const Index &column, const Index &count)>;

  // Staging.
  void stageRow(const Buffer &stagedRow, const Columns &segment, ColumnSource source) const;
  void stageRows(const Buffer &input, const Buffer &staged, size_t d, const Columns &segment) const;
  Values combineRows(const Buffer &input, size_t d, const Index &column, const Index &count,
                     Values accumulators) const;
  void stageGroups(int64_t level, const Columns &segment) const;

  // One register tile: `tile` is columns of the segment, and accumulators are [rows, vectors].
  Values poolTile(const Columns &tile) const;
  Values convolveRows(const Buffer &staged, const Buffer &weights, size_t d, const Columns &tile,
                      Values accumulators) const;
  Values convolveSharedRows(const Buffer &staged, const Buffer &weights, const Columns &tile,
                            Values accumulators) const;
  Values convolveRow(const Buffer &stagedRow, ArrayRef<Buffer> weightRows, const Columns &tile,
                     const Values &accumulators) const;
  Values loadTap(const Buffer &stagedRow, const Columns &tile, const Index &tap) const;
  void store(const Values &accumulators, const Index &column, const Index &columns) const;

  Values load(const Buffer &row, const Index &column, const Index &count, int64_t step = 1) const;
  Values combined(Values accumulators, const Values &terms) const;
  Values identities(int64_t count) const { return Values(count, identity_); }

  /// Goes through `count` columns in tiles. One whose count is not a constant is a single vector.
  void forEachTile(const Index &count, function_ref<void(const Columns &)> body) const;
  int64_t vectorsIn(const Index &tileColumns) const;
  /// Goes through the starts of the whole vectors that cover `count` columns.
  void forEachVector(const Index &count, function_ref<void(const Index &)> body) const;

  Kernel &kernel_;
  Window window_;
  Combiner combiner_;
  Buffer staged_;
  Point origin_;
  int64_t rows_, levels_, lanes_, tileColumns_;
  Expr identity_;
  Point corners_;                   ///< along each dimension but the last
  SmallVector<Range, 2> inputRows_; ///< likewise, the taps from there that are inside the input
};

} // namespace tenon
