// Winograd's algorithm in integers, which is exact. The filter transform is scaled to whole numbers
// that fit an int16, as the transformed data do, and the scale is divided out of each result.
//
// Transformed filters would be eight times as large as their bytes, so the module stores the bytes,
// and each task transforms them again. That costs about as much as two more patches.
#pragma once

#include "schedules/cpu/conv/Winograd.h"

namespace tenon::winograd {

/// sums = data * weights at each position, for those of the `rowTiles` whose numbers are in `some`.
/// It transforms the filters as it goes:
///
///   for row y of the transformed patch:
///     for block of input channels:
///       filters = row y of G g G', into scratch that stays in L1
///       for position of the row:  for row tile:  sums += data * filters
void multiplyIntegerPanel(Kernel &kernel, const Plan &plan, const Buffer &data, const Buffer &sums,
                          const Chunk &panel, const Chunks &rowTiles, const Range &some);

/// The steps of K in such a block.
int64_t stepsInBlock(const Plan &plan, const Target &target);

/// What the sums at the end of a row or a column lack of the others' scale.
constexpr double lastScale(int64_t tile) { return tile == 4 ? 4 : 1; }

/// The convolution's sum, from what the three transforms make of it.
Expr unscaled(Expr result, int64_t tile);

} // namespace tenon::winograd
