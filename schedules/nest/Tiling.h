// The register tile of a `tenon.compute`, and the loops of its reduction. CPUs and GPUs share them.
#pragma once

#include "ir/Compute.h"
#include "ir/target/Target.h"

namespace tenon {

/// One side of a register tile: `count` positions along `axis`, or as many vectors.
struct TileSide {
  int64_t axis = 0, count = 1;
};

/// A tile has an accumulator for each row, column and vector. The rows and the columns lie along
/// axes of the result. So may the vectors; along a reduction axis they hold partial results, which
/// are combined at the end.
struct Tiling {
  /// Whether `op` has a reduction, and all lanes can take one path through its body.
  static bool applies(Operation *op);

  /// How many positions a tile, or one step of the reduction, takes along `axis`.
  int64_t sizeAlong(int64_t axis) const;

  /// How many of those there are.
  Extent tripsAlong(int64_t axis) const;

  /// The reduction axes, from the outermost loop.
  Integers reductionLoops() const;

  /// For each of those, the steps in its body. The innermost loops take all of `unroll` first.
  Integers unrolling() const;

  int64_t accumulators() const { return rows.count * columns.count * vectors.count; }

  /// Whether a step along axis `a` moves `access` just as one along `b` does, as in a window.
  static bool slides(const Access &access, int64_t a, int64_t b);

  /// How many different scalars or vectors of `access` one step loads.
  int64_t loadsOf(const Access &access) const;

  /// Whether the sides lie along different axes, none is longer than its axis, and vectors can be
  /// loaded. A side that is not used has to name axis 0, so that each tile has one spelling.
  bool isLegal() const;

  const Computation &computation;
  TileSide rows, columns, vectors;
  int64_t width;     ///< lanes in a vector
  int64_t innerAxis; ///< of the innermost loop
  int64_t unroll;
};

/// Whether a term is so long that those of a tile are best computed side by side.
bool interleavesTerms(Region &body, const Target &target);

/// The last addition or subtraction in a term that is of the term's own type of float, or null.
Operation *lastAdditionIn(Region &body);

} // namespace tenon
