#include "schedules/cpu/Algorithms.h"

namespace tenon {

ArrayRef<const CpuAlgorithm *> cpuAlgorithms() {
  static const CpuAlgorithm *const all[] = {
      &vectorMap(),         &plainLoops(),         &tiledMatmul(),   &directConv(),
      &winogradConv(),      &slidingWindow(),      &lineReduction(), &fusedAttention(),
      &sparseAlongTokens(), &sparseAlongFeatures()};
  return all;
}

void generateKernel(Kernel &kernel) {
  Schedule schedule = choiceOf(kernel.op).schedule;
  for (const CpuAlgorithm *algorithm : cpuAlgorithms())
    if (algorithm->name() == schedule.name)
      algorithm->generate(kernel, schedule);
  kernel.finish();
}

} // namespace tenon
