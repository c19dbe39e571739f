#include "schedules/gpu/Algorithms.h"

namespace tenon::gpu {

ArrayRef<const GpuGenerator *> algorithms() {
  static const GpuGenerator *const all[] = {&vectorMap(),    &plainItems(),     &stagedGemm(),
                                            &directGemm(),   &sparseGemm(),     &slidingWindow(),
                                            &rowReduction(), &fusedAttention(), &loopNest()};
  return all;
}

void generateKernel(WorkGroup &kernel) {
  Schedule schedule = choiceOf(kernel.op).schedule;
  algorithmNamed(algorithms(), schedule.name)->generate(kernel, schedule);
  kernel.finish();
}

} // namespace tenon::gpu
