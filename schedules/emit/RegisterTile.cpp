#include "schedules/emit/RegisterTile.h"

namespace tenon {

void RegisterTile::store(const Buffer &matrix, const Index &row, const Index &column) const {
  int64_t lanes = widthOf(accumulators.front());
  for (int64_t r = 0; r < rows; ++r)
    for (int64_t v = 0; v < vectors; ++v)
      matrix.store(at(r, v), {row + r, column + v * lanes}, {1, lanes, lanes});
}

} // namespace tenon
