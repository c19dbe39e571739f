#include "schedules/Knobs.h"

namespace tenon {

KnobValues countsUpTo(Extent most) {
  constexpr int64_t mostOfOpen = 64;
  if (most.isOpen())
    most = mostOfOpen;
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

KnobValues allUpTo(Extent count, int64_t limit) {
  return allUpTo(count.isOpen() ? limit : minimum(count, limit));
}

} // namespace tenon
