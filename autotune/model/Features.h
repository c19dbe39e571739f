// What the cost model knows of a candidate: a fixed number of figures that need no compiling.
#pragma once

#include "autotune/search/SearchSpace.h"

namespace tenon::autotune {

/// Hundredths, mostly of logarithms to base 2, so that a record holds them briefly and exactly.
/// The first is their version: a model or a record with another is not used for learning.
using Features = std::vector<int32_t>;

inline constexpr int32_t featureVersion = 3;

/// The columns that describe the kernel and its estimate come first, and then those of the knobs.
inline constexpr size_t generalColumns = 36, knobColumns = 44;
inline constexpr size_t featureCount = generalColumns + knobColumns;

Features featuresOf(const Task &task, const Candidate &candidate);

inline bool areCurrent(const Features &features) {
  return features.size() == featureCount && features.front() == featureVersion;
}

/// The time that the algorithm's own estimate implies, which the model learns to correct.
double estimatedSeconds(const Features &features);

} // namespace tenon::autotune
