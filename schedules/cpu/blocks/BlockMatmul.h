// The algorithm for `tenon.block_matmul`: BlockMatmul.cpp has its space, default and estimate, and
// BlockLoops.cpp its generator.
#pragma once

#include "schedules/cpu/Algorithms.h"

namespace tenon {

/// There are two loop nests. A few rows are *streamed*: they read the packed weights straight from
/// memory, as in decoding. More rows are *staged*: the weights are first unpacked into scratch.
template <typename T>
struct BlockMatmulKnobsOf {
  T streamedRows;  ///< the most rows that are streamed
  T streams;       ///< panels that a streamed row reads at once, far apart in memory
  T prefetch;      ///< how many cache lines ahead each stream is prefetched
  T columnTasks;   ///< tasks along the columns, if the rows are too few to cut
  T rows, vectors; ///< of the register tile for staged weights
  T band;          ///< the most rows of activations that one task holds in scratch
  T tasks;         ///< tasks along the rows come in multiples of this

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

using BlockMatmulKnobs = BlockMatmulKnobsOf<int64_t>;

/// How the result is cut into tasks. Rows are cut first, since tasks with the same rows would
/// each have to prepare those activations.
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
