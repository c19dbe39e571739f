#include "schedules/emit/BlockedSum.h"

namespace tenon {
namespace {

/// The most blocks, or groups of blocks, that one running sum adds up.
constexpr int64_t fanIn = 64;

} // namespace

Values blockedSum(const Emitter &emitter, const Range &steps, SumBlocking blocking, Values initial,
                  AddSteps add) {
  if (blocking.mostSteps <= blocking.blockSteps)
    return add(steps, std::move(initial));

  int64_t partSteps = blocking.blockSteps;
  while (partSteps * fanIn < blocking.mostSteps)
    partSteps *= fanIn;
  Index length = emitter.max(steps.end - steps.begin, 0);
  Index parts = emitter.divide(length + (partSteps - 1), partSteps).first;
  Values zeros(llvm::map_range(initial, [](Expr total) { return total.like(0); }));

  return emitter.loop({0, parts}, initial, [&](const Index &part, Values totals) {
    Index begin = steps.begin + part * partSteps;
    Range ofPart{begin, emitter.min(begin + partSteps, steps.end)};
    Values sums = blockedSum(emitter, ofPart, {partSteps, blocking.blockSteps}, zeros, add);
    for (auto [total, sum] : llvm::zip_equal(totals, sums))
      total = total + sum;
    return totals;
  });
}

} // namespace tenon
