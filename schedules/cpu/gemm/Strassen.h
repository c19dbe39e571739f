// Matmul by one level of Strassen's algorithm: seven products of quarters in place of eight. The
// halves are two neighbouring row tiles, the two ends of a section of K, and two neighbouring
// panels. The weight is packed as for `tiled`, and its quarters are subtracted on their way into
// the cache.
//
// Open rows take the seven products only when there are enough of them, and are otherwise `tiled`.
#pragma once

#include "schedules/cpu/gemm/Gemm.h"

namespace tenon::strassen {

inline constexpr int64_t products = 7;

/// A row tile's staged sums lie in runs of this many along K, so that it reads them as one stream.
inline constexpr int64_t run = 16;

/// With fewer open rows, the sums and differences cost more than the product that they save.
inline constexpr int64_t fewestOpenRows = 64;

/// Each means what it does in `GemmKnobs`, but that blocks hold pairs of row tiles and of panels.
template <typename T>
struct Knobs {
  T rows, vectors, rowBlocks, columnBlocks, prefetch, channelBlock;
  T sections; ///< of K, each with halves of its own, so that the quarters of B stay in cache

  void forEach(auto &&knob) {
    knob("rows", rows);
    knob("vectors", vectors);
    knob("row_blocks", rowBlocks);
    knob("column_blocks", columnBlocks);
    knob("sections", sections, Optional{});
    knob("prefetch", prefetch);
    knob("channel_block", channelBlock);
  }
};

struct Plan {
  Plan(const GemmProblem &problem, const Target &target, const Knobs<int64_t> &knobs);

  /// The plan for `problem.planned()`, whose sizes are all fixed.
  static Plan planned(const GemmProblem &problem, const Target &target, Knobs<int64_t> knobs);

  /// The sums of the quarters of A that one task stages: [sections * products][pairs of a
  /// block][rows][k].
  Layout sumsLayout() const;
  int64_t sumsBytes() const;

  GemmPlan plain; ///< for what is left over; fixed rows have an even number of tiles
  int64_t sections;
  int64_t k;          ///< of one of the seven products of a section
  int64_t wholePairs; ///< of panels, both of them full
  int64_t panelPairs; ///< with a last one that is not
  /// Of fixed rows. Each is as high as its first tile; a lower second tile overlaps that by a row.
  Chunks rowPairs;
  int64_t rows;         ///< of the highest pair
  int64_t pairsInBlock; ///< at most
  Extent group = 2;     ///< panels that are dealt together: 1 for too few open rows
};

void generate(Kernel &kernel, Plan plan);

} // namespace tenon::strassen
