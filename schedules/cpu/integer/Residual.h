// The product of one block of rows by the residual of a bounded dot product: the weights that had
// to be taken out of the dense ones (ir/weights/WeightBounds.h).
//
// An entry belongs to one column, so it would fill only one lane of the GEMM's vectors. These run
// along the rows instead. An entry then costs what one more word of the weight would.
//
//   transpose the block of A, in words
//   for panel:
//     for some vectors of rows:
//       for entry:  sums = (sums, unless it starts a column) + A[its word] . its weight;  store
//     for register tile:  add its part of the sums, transposed
//
// A loop for each column would store less, but mispredict its end each time.
#pragma once

#include "schedules/cpu/gemm/GemmBlock.h"

namespace tenon {

class Residual {
public:
  /// Transposes the rows of A that `rowTiles` take.
  Residual(Kernel &kernel, const GemmPlan &plan, const GemmOperands &operands,
           const Range &rowTiles);

  /// Finds the sums for panel `number`, and forgets those of the last.
  void multiply(const Index &number) const;

  /// Adds those sums to the `tile` of some `rows`.
  void addTo(RegisterTile &tile, const Chunk &rows) const;

  /// Whether the format can hold it, in a page or a tenth of the weight's bytes.
  static bool isAffordable(const GemmProblem &problem);

  /// What the residual adds to one product. The plan's sizes are fixed.
  static double cyclesOf(const Target &target, const GemmPlan &plan);

private:
  void transposeA(const Index &rows) const;
  void multiplyRows(const Chunk &vectors, const Range &entries, Extent offset) const;

  Kernel &kernel_;
  const GemmPlan &plan_;
  const GemmOperands &operands_;
  Index firstRow_;
  Buffer words_; ///< [words of K, rows]
  Buffer sums_;  ///< [columns of a panel, rows]
};

/// Where in its run a `word` of step `k` of a `panel` starts, for `Dot::MaddubsTwice`.
Index offsetOfWord(const Kernel &kernel, const GemmPlan &plan, const GemmOperands &operands,
                   const Index &panel, const Index &k, int64_t word);

} // namespace tenon
