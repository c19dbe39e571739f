// The walk over a block-sparse weight, for the CPU's kernels and the GPU's.
#pragma once

#include "ir/weights/Packing.h"
#include "schedules/emit/Kernel.h"

namespace tenon {

/// The arrays of a kernel's `tenon.bsr`, which ir/weights/Packing.h defines.
class BsrArrays {
public:
  /// How many columns of a block `forEachColumn` unrolls.
  static constexpr int64_t unroll = 4;

  explicit BsrArrays(const Kernel &kernel);

  /// The numbers of the spans of features in one of the parts, which store equally many blocks.
  Range spansOf(const Index &part) const;
  /// The numbers of the stored blocks in one section of K of one block row.
  Range blocksOf(const Index &section, const Index &blockRow) const;

  /// Gives `step` the k of each column of a block, and that column's values as a [rows] buffer.
  Values forEachColumn(const Index &block, Values carried,
                       function_ref<Values(const Index &, const Buffer &, Values)> step) const;

  /// For a weight that is packed for a dot product, whose blocks are groups of columns: the k of
  /// each, and the word of one of their rows.
  Point columnsOf(const Index &group) const;
  Buffer wordOf(const Index &group, const Index &row) const;

private:
  Index load(const Buffer &array, const Index &position, int64_t most) const;

  const Kernel &kernel_;
  BsrPacking packing_;
  int64_t k_;
  int64_t blockRows_, spans_;
  Buffer values_, columns_, starts_;
};

} // namespace tenon
