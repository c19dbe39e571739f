// The algorithms for CPUs. Each file beside this one holds a space, a default and a generator.
#pragma once

#include "schedules/TypedAlgorithm.h"
#include "schedules/emit/Kernel.h"

namespace tenon {

using CpuAlgorithm = Generator<Kernel>;

ArrayRef<const CpuAlgorithm *> cpuAlgorithms();

/// Fills in and finishes `kernel`, by the schedule that was chosen for its op.
void generateKernel(Kernel &kernel);

const CpuAlgorithm &vectorMap();
const CpuAlgorithm &vectorProgram();
const CpuAlgorithm &plainLoops();
const CpuAlgorithm &tiledMatmul();
const CpuAlgorithm &strassenMatmul();
const CpuAlgorithm &gemv();
const CpuAlgorithm &directConv();
const CpuAlgorithm &winogradConv();
const CpuAlgorithm &slidingWindow();
const CpuAlgorithm &planarWindow();
const CpuAlgorithm &rowReduction();
const CpuAlgorithm &fusedAttention();
const CpuAlgorithm &sparseAlongTokens();
const CpuAlgorithm &sparseAlongFeatures();

} // namespace tenon
