// Winograd's algorithm in integers, which is exact. The filter transform is scaled to whole numbers
// that fit an int16, as the transformed data do, and the scale is divided out of each result.
//
// Transformed filters would be eight times as large as their bytes, so the module stores the bytes,
// and each task transforms them again. That costs about as much as two more patches.
#pragma once

#include "schedules/cpu/conv/Winograd.h"

namespace tenon::winograd {

/// Computes row `y` of G g G' for all the filters g of one panel. `transformed` is [x, steps, the
/// words of one step].
void transformFilters(const Kernel &kernel, const Plan &plan, const Chunk &panel, int64_t y,
                      const Buffer &transformed);

/// With a tile of 4, what the sums at the end of a row or a column lack of the others' scale.
inline constexpr int64_t lastScale = 4;

/// The convolution's sum, from what the three transforms make of it.
Expr unscaled(Expr result, int64_t tile);

} // namespace tenon::winograd
