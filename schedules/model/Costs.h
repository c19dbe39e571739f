// What the estimates of all CPU algorithms assume about threads and memory.
#pragma once

#include "schedules/Algorithm.h"

namespace tenon {

/// The cycles that a kernel's tasks take between them, by cause. `Time` explains the terms.
struct TaskCycles {
  double compute = 0, cache = 0, crossCore = 0;
  /// The largest task's work over the mean. Threads take tasks from each other, so the time grows
  /// by only a part of the excess.
  double unevenness = 1;
};

/// False for work that one thread finishes before two could.
bool repaysThreads(const Target &target, double cycles);

/// How many tasks to cut `cycles` of work into: one if it would not repay a thread, and otherwise a
/// few for each thread, so that a slow one can be helped.
int64_t tasksFor(const Target &target, double cycles);

/// The same for a kernel with open sizes, whose time is in proportion to `work`.
Extent tasksAtRunTime(const Target &target, double typicalCycles, Extent work);

/// From start to end, for `work` in `tasks` pieces that read `coldBytes` of weights from memory.
Time elapsedTime(const Target &target, TaskCycles work, int64_t tasks, int64_t coldBytes = 0);

/// The footprint of data that is in no core's cache yet.
inline constexpr int64_t uncached = INT64_MAX;

/// The cycles that it costs to bring in `bytes`, of a working set of `footprint`, beyond what
/// arithmetic hides.
double reloadCycles(const Target &target, double bytes, int64_t footprint);

/// The cycles, over all threads, that it costs to move `bytes` of activations between their caches.
/// It is nothing if each takes whole `rowBlocks`, since it then keeps its rows from kernel to
/// kernel.
double exchangeCycles(const Target &target, int64_t bytes, int64_t rowBlocks);

/// The cycles that the epilogue of a `Fusible` op and the store add for each vector.
double epilogueCycles(Workload workload);

} // namespace tenon
