#include "schedules/emit/Accumulate.h"

#include "ir/builders/SumBlocks.h"
#include "schedules/emit/BlockedSum.h"

namespace tenon {
namespace {

Values sumInBlocks(const Emitter &emitter, const Index &first, int64_t count, const Values &zeros,
                   AccumulateStep step) {
  int64_t block = sumBlockOf(count), rest = count % block;
  if (block == 1)
    return emitter.loop(count, zeros, [&](const Index &offset, Values sums) {
      return step(first + offset, std::move(sums));
    });
  auto plusBlock = [&](Values sums, const Index &start, int64_t size) {
    for (auto [sum, part] : llvm::zip(sums, sumInBlocks(emitter, start, size, zeros, step)))
      sum = sum + part;
    return sums;
  };
  Values sums = emitter.loop(count / block, zeros, [&](const Index &number, Values before) {
    return plusBlock(std::move(before), first + number * block, block);
  });
  return rest == 0 ? sums : plusBlock(sums, first + (count - rest), rest);
}

} // namespace

Values accumulate(const Emitter &emitter, Combiner combiner, Extent count, const Values &identities,
                  AccumulateStep step) {
  auto addSteps = [&](const Range &steps, const Values &accumulators) {
    return emitter.loop(steps, accumulators, step);
  };
  if (combiner != Combiner::Sum || !identities.front().isFloat())
    return addSteps(count, identities);
  if (count.isOpen())
    return blockedSum(emitter, count, {count, 2 * sumRadix}, identities, addSteps);
  return sumInBlocks(emitter, 0, count.fixed(), identities, step);
}

} // namespace tenon
