// Sums of any length whose rounding error stays small. That of one running sum grows with its
// length, so a long sum is cut into blocks that each start from zero:
//
//   for block:  total += (the sum of the block's steps)
//
// If the blocks are many too, they are summed in groups the same way.
#pragma once

#include "schedules/emit/Emitter.h"

namespace tenon {

struct SumBlocking {
  Extent mostSteps;   ///< a bound on the length of the range, which may not be a constant
  int64_t blockSteps; ///< with `mostSteps` or more, there is just one running sum

  static SumBlocking none() { return {1, 1}; }
};

/// Adds the steps in a range to some float accumulators.
using AddSteps = function_ref<Values(const Range &steps, Values accumulators)>;

/// `initial` plus all of `steps`. With an open `mostSteps`, `add` is emitted twice: the first block
/// goes straight onto `initial`, so that a short sum pays nothing for what a long one needs.
Values blockedSum(const Emitter &emitter, const Range &steps, SumBlocking blocking, Values initial,
                  AddSteps add);

} // namespace tenon
