#include "schedules/Knobs.h"

namespace tenon {

KnobValues countsUpTo(Extent most) {
  KnobValues counts;
  for (int64_t count = 1; count < most;
       count += std::max<int64_t>(1, llvm::bit_floor<uint64_t>(count) / 2))
    counts.push_back(count);
  counts.push_back(most.fixed());
  return counts;
}

KnobValues allUpTo(Extent most) {
  auto counts = llvm::seq_inclusive<int64_t>(1, most.fixed());
  return {counts.begin(), counts.end()};
}

} // namespace tenon
