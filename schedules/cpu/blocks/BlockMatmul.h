// The algorithm for `tenon.block_matmul`: BlockMatmul.cpp has its space, default and estimate, and
// BlockLoops.cpp its generator.
#pragma once

#include "schedules/cpu/Algorithms.h"

namespace tenon {

template <typename T>
struct BlockKnobsOf {
  T streamedRows;  ///< up to this many rows read the packed weights, and more have them staged
  T streams;       ///< panels that such a row takes at once, each from its own stretch
  T prefetch;      ///< how many cache lines ahead each of those is fetched
  T columnTasks;   ///< that few rows are shared among
  T rows, vectors; ///< of the register tile for staged weights
  T band;          ///< the most rows that are prepared at once
  T tasks;         ///< that many rows are shared among

  void forEach(auto &&knob) {
    knob("staging", streamedRows);
    knob("streams", streams);
    knob("prefetch", prefetch);
    knob("column_blocks", columnTasks);
    knob("rows", rows);
    knob("vectors", vectors);
    knob("band", band);
    knob("tiles", tasks);
  }
};

using BlockMatmulKnobs = BlockKnobsOf<int64_t>;

/// How the result is cut into tasks. Rows are cut first, since tasks that share rows each prepare
/// them.
struct BlockTasks {
  /// Fewer rows than this do not repay unpacking the weights once more.
  static constexpr int64_t fewestRows = 12;

  BlockTasks(Extent rows, int64_t panels, const BlockMatmulKnobs &knobs)
      : rowParts(minimum(roundUp(ceilDiv(rows, knobs.band), knobs.tasks),
                         maximum(rows / fewestRows, 1))),
        columnParts(minimum(ceilDiv(knobs.columnTasks, rowParts), ceilDiv(panels, knobs.vectors))) {
  }

  Extent rowParts, columnParts;
};

void generateBlockMatmul(Kernel &kernel, const BlockMatmulKnobs &knobs);

/// With the dot product of `blockDotFor`, or none for float32 activations.
const CpuAlgorithm &blockMatmul(Dot dot);

} // namespace tenon
