// What the two sparse matmuls share: the shape of the work, and the walk over a `tenon.bsr`.
#pragma once

#include "ir/weights/Sparsity.h"
#include "schedules/cpu/Algorithms.h"

namespace tenon {

/// [tokens, depth] by a sparse [depth, features].
struct SparseShape {
  SparseShape(Operation *op, const Schedule &schedule);

  Extent tokens, depth, features;
  BlockShape block;
  int64_t blockRows;
  int64_t blocks; ///< that are stored
  int64_t storedBytes;
};

/// The knobs "block_rows" and "block_columns", over the shapes that were counted for the weight.
std::vector<Knob> blockKnobs(Operation *op);

/// The arrays of a kernel's `tenon.bsr`, which ir/weights/Packing.h defines.
class BsrArrays {
public:
  explicit BsrArrays(const Kernel &kernel);

  /// The numbers of the spans in one of the equal parts.
  Range spansOf(const Index &part) const;
  /// The numbers of the stored blocks in one section of one block row.
  Range blocksOf(const Index &section, const Index &blockRow) const;

  /// Gives `step` the k of each column of a block, and that column's values as a [rows] buffer.
  Values forEachColumn(const Index &block, Values carried,
                       function_ref<Values(const Index &, const Buffer &, Values)> step) const;

private:
  Index load(const Buffer &array, const Index &position, int64_t most) const;

  const Kernel &kernel_;
  BsrPacking packing_;
  Extent depth_, blockRows_, spans_;
  Buffer values_, columns_, starts_;
};

} // namespace tenon
