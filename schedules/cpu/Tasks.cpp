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
  int64_t pieces = countOf(grid);
  tasks = std::min(tasks, std::max<int64_t>(pieces, 1));
  kernel.loop(kernel.share(kernel.task({tasks})[0], tasks, pieces),
              [&](const Index &number) { body(kernel.split(number, grid)); });
}

} // namespace tenon
