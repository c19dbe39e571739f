// For a product whose K is cut into blocks, with the sums so far kept in memory between them.
#pragma once

#include "schedules/emit/RegisterTile.h"

namespace tenon {

/// `tile` plus what `matrix` holds from the start of `row` on.
inline RegisterTile plusStored(RegisterTile tile, const Buffer &matrix, const Index &row) {
  for (auto [i, sum] : llvm::enumerate(tile.accumulators)) {
    auto [down, vector] = std::div(static_cast<int64_t>(i), tile.vectors);
    int64_t lanes = widthOf(sum);
    sum = sum + matrix.load({row + down, vector * lanes}, {1, lanes, lanes});
  }
  return tile;
}

/// Stores `tile` in `matrix` if it is of block 0, and adds it to what is there otherwise.
inline void accumulate(const Emitter &emitter, const RegisterTile &tile, const Index &block,
                       const Buffer &matrix, const Index &row) {
  emitter.ifInside(
      block, 1, [&] { tile.store(matrix, row, 0); },
      [&] { plusStored(tile, matrix, row).store(matrix, row, 0); });
}

} // namespace tenon
