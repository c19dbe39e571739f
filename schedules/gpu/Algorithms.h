// The algorithms for GPUs. An OpenCL device that is a CPU runs those of schedules/cpu instead.
#pragma once

#include "schedules/TypedAlgorithm.h"
#include "schedules/gpu/WorkGroup.h"

namespace tenon::gpu {

using GpuGenerator = Generator<WorkGroup>;

ArrayRef<const GpuGenerator *> algorithms();

/// Fills in and finishes `kernel`, by the schedule that was chosen for its op.
void generateKernel(WorkGroup &kernel);

const GpuGenerator &vectorMap();
const GpuGenerator &plainItems();
const GpuGenerator &stagedGemm();
const GpuGenerator &directGemm();
const GpuGenerator &sparseGemm();
const GpuGenerator &slidingWindow();
const GpuGenerator &rowReduction();
const GpuGenerator &fusedAttention();
const GpuGenerator &loopNest();

} // namespace tenon::gpu
