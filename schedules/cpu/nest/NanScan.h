// A minimum that passes NaNs on takes three instructions, and one that does not takes one. One pass
// over the inputs of a loop nest can show that no term is NaN, and so that the latter will do.
#pragma once

#include "schedules/cpu/nest/Staging.h"

namespace tenon {

/// Bounds of either sign.
struct FloatRange {
  float low, high;
};

/// For each input, a range in which no term of `op` is NaN. Empty if none is known, or if `op` is
/// no minimum or maximum of float32.
SmallVector<FloatRange> safeRangesOf(ComputeOp op);

class NanScan {
public:
  /// Scans the inputs that are not staged.
  NanScan(const Kernel &kernel, const NestPlan &plan);

  /// Scans the panels of the others too, while they are in cache. Gives 0 if no term of the tiles
  /// that share `box` can be NaN, and otherwise 1.
  Index mayHaveNans(ArrayRef<Buffer> inputs, const Box &box) const;

private:
  const Kernel &kernel_;
  const NestPlan &plan_;
  SmallVector<FloatRange> ranges_;
  Expr isOutside_; ///< a vector, of which some lane is true if an element is out of its range
};

} // namespace tenon
