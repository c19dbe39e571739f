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

} // namespace tenon
