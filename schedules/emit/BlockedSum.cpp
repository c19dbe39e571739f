#include "schedules/emit/BlockedSum.h"

namespace tenon {
namespace {

/// The most blocks, or groups of blocks, that one running sum adds up.
constexpr int64_t fanIn = 64;

Values sumInParts(const Emitter &emitter, const Range &steps, int64_t mostSteps, int64_t blockSteps,
                  Values initial, AddSteps add) {
  if (mostSteps <= blockSteps)
    return add(steps, std::move(initial));

  int64_t partSteps = blockSteps;
  while (partSteps * fanIn < mostSteps)
    partSteps *= fanIn;
  Index length = emitter.max(steps.end - steps.begin, 0);
  Index parts = emitter.divide(length + (partSteps - 1), partSteps).first;
  Values zeros(llvm::map_range(initial, [](Expr total) { return total.like(0); }));

  return emitter.loop({0, parts}, initial, [&](const Index &part, Values totals) {
    Index begin = steps.begin + part * partSteps;
    Range ofPart{begin, emitter.min(begin + partSteps, steps.end)};
    Values sums = sumInParts(emitter, ofPart, partSteps, blockSteps, zeros, add);
    for (auto [total, sum] : llvm::zip_equal(totals, sums))
      total = total + sum;
    return totals;
  });
}

} // namespace

Values blockedSum(const Emitter &emitter, const Range &steps, SumBlocking blocking, Values initial,
                  AddSteps add) {
  auto [mostSteps, blockSteps] = blocking;
  if (mostSteps.isFixed() || mostSteps.highest() <= blockSteps)
    return sumInParts(emitter, steps, mostSteps.highest(), blockSteps, std::move(initial), add);
  // The top level takes any number of parts, and with three levels that stays small.
  int64_t planned = std::min(mostSteps.highest(), blockSteps * fanIn * fanIn * fanIn);
  Index second = steps.begin + blockSteps;
  initial = add({steps.begin, emitter.min(second, steps.end)}, std::move(initial));
  return sumInParts(emitter, {second, steps.end}, planned, blockSteps, std::move(initial), add);
}

} // namespace tenon
