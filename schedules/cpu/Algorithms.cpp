#include "schedules/cpu/Algorithms.h"

#include "schedules/Description.h"

#include "schedules/model/Costs.h"

namespace tenon {

ArrayRef<const CpuAlgorithm *> cpuAlgorithms() {
  static const CpuAlgorithm *const all[] = {
      &vectorMap(),     &plainLoops(),     &tiledMatmul(),       &strassenMatmul(),
      &gemv(),          &directConv(),     &winogradConv(),      &slidingWindow(),
      &rowReduction(),  &fusedAttention(), &sparseAlongTokens(), &sparseAlongFeatures(),
      &vectorProgram(), &planarWindow()};
  return all;
}

void generateKernel(Kernel &kernel) {
  Schedule schedule = choiceOf(kernel.op).schedule;
  const CpuAlgorithm *algorithm = algorithmNamed(cpuAlgorithms(), schedule.name);
  // A batch, groups and heads make tasks whatever the schedule says, and however small they are.
  Target alone = kernel.target.withThreads(1);
  double cycles = algorithm->estimate({kernel.op, alone}, schedule).time.cycles();
  if (!kernel.symbols.empty())
    kernel.mostTasks = tasksAtRunTime(kernel.target, cycles, flopsOf(kernel.op));
  else if (!repaysThreads(kernel.target, cycles))
    kernel.mostTasks = 1;
  algorithm->generate(kernel, schedule);
  kernel.finish();
}

} // namespace tenon
