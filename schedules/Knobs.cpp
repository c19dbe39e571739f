#include "schedules/Knobs.h"

namespace tenon {

KnobValues countsUpTo(int64_t most) {
  KnobValues counts;
  for (int64_t count = 1; count < most;
       count += std::max<int64_t>(1, llvm::bit_floor<uint64_t>(count) / 2))
    counts.push_back(count);
  counts.push_back(most);
  return counts;
}

KnobValues allUpTo(int64_t most) {
  auto counts = llvm::seq_inclusive<int64_t>(1, most);
  return {counts.begin(), counts.end()};
}

} // namespace tenon
