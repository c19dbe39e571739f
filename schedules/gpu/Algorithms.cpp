#include "schedules/gpu/Algorithms.h"

namespace tenon::gpu {

ArrayRef<const GpuGenerator *> algorithms() {
  static const GpuGenerator *const all[] = {&vectorMap(),   &plainItems(), &stagedGemm(),
                                            &directGemm(),  &sparseGemm(), &slidingWindow(),
                                            &rowReduction()};
  return all;
}

void generateKernel(WorkGroup &kernel) {
  Schedule schedule = choiceOf(kernel.op).schedule;
  const auto *named = llvm::find_if(algorithms(), [&](const GpuGenerator *algorithm) {
    return algorithm->name() == schedule.name;
  });
  invariant(named != algorithms().end(), "the schedule names an algorithm for GPUs");
  (*named)->generate(kernel, schedule);
  kernel.finish();
}

} // namespace tenon::gpu
