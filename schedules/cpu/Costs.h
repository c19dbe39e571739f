// What the estimates of all CPU algorithms assume about threads and memory.
#pragma once

#include "schedules/Algorithm.h"

namespace tenon {

/// Knob values for a number of pieces, of which there can be `most`.
std::vector<int64_t> countsUpTo(int64_t most);

/// 1, 2, ..., `most`.
std::vector<int64_t> allUpTo(int64_t most);

/// False for work that one thread finishes before two could.
bool repaysThreads(double cycles);

/// How many tiles to cut `cycles` of work into: one if it would not repay a thread, and otherwise a
/// few for each thread, so that a slow one can be helped.
int64_t tilesFor(const Target &target, double cycles);

/// From start to end, for `cycles` of work in `tiles` equal pieces that read `coldBytes` of weights
/// from memory.
double elapsedCycles(const Target &target, double cycles, int64_t tiles, int64_t coldBytes = 0);

/// The cycles that it costs to bring in `bytes`, of a working set of `footprint`, beyond what
/// arithmetic hides.
double reloadCycles(const Target &target, double bytes, int64_t footprint);

/// The cycles, over all threads, that it costs to move `bytes` of activations between their caches.
/// It is nothing if each takes whole `rowBlocks`, since it then keeps its rows from kernel to
/// kernel.
double exchangeCycles(const Target &target, int64_t bytes, int64_t rowBlocks);

/// The cycles that the epilogue of a `Fusible` op and the store add for each vector.
double epilogueCycles(Operation *op);

/// The legal schedule with the fewest estimated cycles among those that it is offered.
class Cheapest {
public:
  Cheapest(const Algorithm &algorithm, Workload workload)
      : algorithm_(algorithm), workload_(workload) {}
  void offer(const Schedule &schedule);
  const Schedule &best() const { return best_; }

private:
  const Algorithm &algorithm_;
  Workload workload_;
  Schedule best_;
  double cycles_ = HUGE_VAL;
};

} // namespace tenon
