// How a grid of tiles is cut into tasks, so that many threads get even shares of it.
#pragma once

#include "schedules/Knobs.h"

#include "ir/target/Target.h"

namespace tenon {

/// True beyond the two threads that the defaults were fitted on. Those two get even shares of
/// nearly any cut, whereas 64 take twice as long over 65 tasks as over 64.
bool hasManyThreads(const Target &target);

/// The fewest tasks that a default settles for, where the work repays `wanted`. Many threads do
/// better with fewer tasks that they share evenly.
int64_t fewestTasks(const Target &target, int64_t wanted);

/// The bytes from memory that it costs to read `weightBytes` once for each of `rowBlocks`.
int64_t sharedWeightBytes(const Target &target, int64_t weightBytes, int64_t rowBlocks);

/// Into how many blocks the rows of a grid are dealt, and its columns. Each pair is a task.
struct Cut {
  int64_t rowBlocks, columnBlocks;

  auto operator<=>(const Cut &) const = default;
};

/// The cuts that a default chooses from, for each of `batch` grids: every pair of the knobs'
/// values, and for many threads also those whose tasks just fill some rounds of them.
std::vector<Cut> cutsOf(const Target &target, const KnobValues &rowBlocks,
                        const KnobValues &columnBlocks, int64_t batch = 1);

/// A cut into at most `tasks`, by the rows as far as they go. For many threads the columns are cut
/// sooner, if that makes the shares more even.
Cut cutByRows(const Target &target, int64_t tasks, int64_t rows, int64_t columns);

/// The largest of the `blocks` that `pieces` are dealt into, over their mean. It is 1 unless there
/// are many threads.
double unevennessOf(const Target &target, Extent pieces, Extent blocks);

} // namespace tenon
