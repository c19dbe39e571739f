#include "schedules/cpu/Tasks.h"

#include "schedules/model/Costs.h"

namespace tenon {
namespace {

/// A few for each thread of the largest machines.
constexpr int64_t mostTasks = 1024;

} // namespace

KnobValues taskCounts() { return countsUpTo(mostTasks); }

int64_t defaultTasks(const Target &target, double cycles) {
  return std::min(tasksFor(target, cycles), mostTasks);
}

void forEachInTask(Kernel &kernel, int64_t tasks, ArrayRef<Extent> grid,
                   function_ref<void(const Point &)> body) {
  Extent pieces = productOf(grid);
  // With open sizes, the size at hand decides.
  Extent parts = minimum(kernel.symbols.empty() ? tasks : kernel.mostTasks.value_or(tasks),
                         maximum(pieces, 1));
  kernel.loop(kernel.share(kernel.task({parts})[0], parts, pieces),
              [&](const Index &number) { body(kernel.split(number, grid)); });
}

void inPiece(const Emitter &emitter, Extent extent, int64_t size, const Index &number,
             function_ref<void(const Index &, const Index &)> body) {
  if (extent.isFixed())
    return emitter.loop(Chunks::fixed(extent, size), {number, number + 1},
                        [&](const Chunk &piece) { body(piece.start, piece.size); });
  Index start = number * size;
  body(start, Index::of(emitter.value(emitter.min(extent - start, size)), 1, size));
}

} // namespace tenon
