// One schedule serves every size of an open extent, so it is chosen for a size that stands for
// them all, whatever is typical. Its estimate is made there too, and scaled to the typical size.
#pragma once

#include "schedules/model/Estimate.h"

namespace tenon {

/// What an open number of rows or tokens is scheduled for. Most heights of a tile divide it.
inline constexpr int64_t plannedRows = 288;

/// What any other open length is scheduled for.
inline constexpr int64_t plannedLength = 128;

/// The size that stands for `extent`: `wanted`, if its bounds allow.
int64_t plannedSize(Extent extent, int64_t wanted = plannedLength);

/// The same for a count of independent products, which may be as low as its bounds allow.
int64_t plannedBatch(Extent batch);

/// The time of work that is `share` of that which takes `time`.
Time operator*(Time time, double share);

} // namespace tenon
