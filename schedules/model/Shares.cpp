#include "schedules/model/Shares.h"

#include "schedules/model/Estimate.h"

#include <set>

namespace tenon {

bool hasManyThreads(const Target &target) { return target.threads > 2; }

int64_t fewestTasks(const Target &target, int64_t wanted) {
  if (!hasManyThreads(target))
    return wanted;
  // Half as many rounds, which need not be quite full.
  int64_t rounds = std::max<int64_t>(wanted / target.threads / 2, 1);
  return std::min(wanted, rounds * target.threads) * 3 / 4;
}

int64_t sharedWeightBytes(const Target &target, int64_t weightBytes, int64_t rowBlocks) {
  int64_t readers = std::min(target.threads, rowBlocks);
  // Of many readers, all but the first find the weights in the last cache, about twice as fast.
  return hasManyThreads(target) ? weightBytes * (1 + readers) / 2 : weightBytes * readers;
}

std::vector<Cut> cutsOf(const Target &target, const KnobValues &rowBlocks,
                        const KnobValues &columnBlocks, int64_t batch) {
  std::set<Cut> cuts;
  for (int64_t rows : rowBlocks)
    for (int64_t columns : columnBlocks)
      cuts.insert({rows, columns});

  int64_t mostRounds = hasManyThreads(target) ? target.machine.tasksPerThread : 0;
  for (int64_t rounds = 1; rounds <= mostRounds; ++rounds) {
    int64_t tasks = rounds * target.threads / std::max<int64_t>(batch, 1);
    for (int64_t few = 1; few * few <= tasks; ++few)
      for (Cut cut : {Cut{few, tasks / few}, Cut{tasks / few, few}})
        cuts.insert({std::min(cut.rowBlocks, rowBlocks.back()),
                     std::min(cut.columnBlocks, columnBlocks.back())});
  }
  return {cuts.begin(), cuts.end()};
}

Cut cutByRows(const Target &target, int64_t tasks, int64_t rows, int64_t columns) {
  // A thread that keeps its rows finds them in its cache, which is worth some unevenness.
  constexpr double worthCutting = 0.9;
  auto busiestShare = [&](Cut cut) {
    return real(ceilDiv(cut.rowBlocks * cut.columnBlocks, target.threads) *
                ceilDiv(rows, cut.rowBlocks) * ceilDiv(columns, cut.columnBlocks));
  };
  Cut best{std::min(tasks, rows), std::min(tasks / std::min(tasks, rows), columns)};
  if (!hasManyThreads(target))
    return best;
  for (int64_t columnBlocks = 2; columnBlocks <= std::min(tasks, columns); ++columnBlocks) {
    Cut cut{std::min(tasks / columnBlocks, rows), columnBlocks};
    if (busiestShare(cut) < worthCutting * busiestShare(best))
      best = cut;
  }
  return best;
}

double unevennessOf(const Target &target, Extent pieces, Extent blocks) {
  if (!hasManyThreads(target) || pieces.typical() < 1)
    return 1;
  return real(roundUp(pieces.typical(), blocks.typical())) / real(pieces);
}

} // namespace tenon
