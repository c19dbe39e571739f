#include "schedules/model/PlannedSizes.h"

namespace tenon {

int64_t plannedSize(Extent extent, int64_t wanted) {
  if (extent.isFixed())
    return extent.fixed();
  return std::max<int64_t>(std::clamp(wanted, extent.lowest(), extent.highest()), 1);
}

int64_t plannedBatch(Extent batch) {
  Extent least = batch.substituted([](Extent symbol) { return plannedSize(symbol, 1); });
  return std::max<int64_t>(least.fixed(), 1);
}

Time operator*(Time time, double share) {
  for (double *cycles : {&time.compute, &time.cache, &time.crossCore, &time.imbalance,
                         &time.scheduling, &time.memory, &time.launch})
    *cycles *= share;
  return time;
}

} // namespace tenon
