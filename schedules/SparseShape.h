// The sizes of a matmul with a block-sparse weight, and the knobs that choose its block.
#pragma once

#include "ir/weights/Sparsity.h"
#include "schedules/Knobs.h"
#include "schedules/emit/BlockedSum.h"
#include "schedules/model/Bytes.h"

namespace tenon {

template <typename T>
struct BlockKnobs {
  T rows;    ///< output features in a block
  T columns; ///< input features in a block

  void forEach(auto &&knob) {
    knob("block_rows", rows);
    knob("block_columns", columns);
  }
};

/// Over the shapes of block that were counted for the weight.
BlockKnobs<KnobValues> blockSpace(Operation *matmul);

/// [tokens, k] by a sparse [k, features].
struct SparseShape {
  SparseShape(Operation *matmul, BlockKnobs<int64_t> knobs);

  /// With `plannedRows` for open tokens, and the share of that which is typical.
  SparseShape planned() const;
  double typicalShare() const;

  /// Of the K loop, over all block rows: one for each column of each stored block.
  int64_t steps() const { return storedBlocks * block.columns; }

  /// True if one running sum over all of K would be too inexact.
  bool isDeep() const;

  /// How to sum a block row's stored blocks within a `stretch` of K, if `sharers` sets of
  /// accumulators take turns at them. Its steps are rounds of one block for each set.
  SumBlocking sumBlocking(Extent stretch, int64_t sharers = 1) const;

  Extent tokens, k, features;
  BlockShape block;
  int64_t blockRows;
  int64_t storedBlocks;
  int64_t storedBytes;
};

} // namespace tenon
