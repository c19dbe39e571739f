// What a schedule implies, worked out without generating it.
#pragma once

#include "ir/Extent.h"

#include <cmath>
#include <cstdint>

namespace tenon {

/// A kernel's time from start to end, in cycles, by cause.
struct Time {
  double compute = 0;    ///< arithmetic, and loads that hit L1
  double cache = 0;      ///< stalls on what has to be read again from L2 or L3
  double crossCore = 0;  ///< stalls on activations that another core wrote
  double imbalance = 0;  ///< what the busiest thread does beyond an even share
  double scheduling = 0; ///< claiming tasks
  double memory = 0;     ///< streaming weights, which overlaps with all of the above
  double launch = 0;     ///< waking the threads or the device

  double cycles() const {
    return std::hypot(compute + cache + crossCore + imbalance + scheduling, memory) + launch;
  }
};

struct Estimate {
  Time time;
  int64_t tasks = 1;         ///< pieces that threads can share
  int64_t registers = 0;     ///< vectors that are live in the hot loop
  int64_t unrolled = 0;      ///< vector operations in the hot loop's body
  double loadsPerStep = 0;   ///< loads for each multiply-add
  double usefulShare = 1;    ///< of the lanes computed, those that are neither tail nor stored zero
  int64_t innerBytes = 0;    ///< what the hot loop reuses, and so wants in L1
  int64_t outerBytes = 0;    ///< what one task reuses, and so wants in L2
  int64_t streamedBytes = 0; ///< of weights, over all tasks
};

/// `count` as a real number, for the formulas of estimates.
constexpr double real(int64_t count) { return static_cast<double>(count); }

/// Estimates are for the typical sizes.
inline double real(Extent extent) { return real(extent.typical()); }

} // namespace tenon
