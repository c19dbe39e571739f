// The algorithms for CPUs. Each file beside this one holds a space, a default and a generator.
#pragma once

#include "schedules/TypedAlgorithm.h"
#include "schedules/emit/Kernel.h"

namespace tenon {

using CpuAlgorithm = Generator<Kernel>;

ArrayRef<const CpuAlgorithm *> cpuAlgorithms();

/// Fills in and finishes `kernel`, by the schedule that was chosen for its op.
void generateKernel(Kernel &kernel);

/// The name of `algorithm` with `dot`, such as "tiled_int8".
std::string nameWith(StringRef algorithm, Dot dot);

/// An algorithm for bytes is offered once with each dot product, and for float32 with none.
template <typename Type>
const CpuAlgorithm &instanceFor(Dot dot) {
  static const auto all = llvm::map_to_vector(llvm::seq_inclusive(0U, getMaxEnumValForDot()),
                                              [](unsigned each) { return Type(Dot{each}); });
  return all[static_cast<size_t>(dot)];
}

const CpuAlgorithm &vectorMap();
const CpuAlgorithm &vectorProgram();
const CpuAlgorithm &plainLoops();
const CpuAlgorithm &tiledMatmul(Dot dot = Dot::None);
const CpuAlgorithm &strassenMatmul();
const CpuAlgorithm &gemv();
const CpuAlgorithm &directConv(Dot dot = Dot::None);
const CpuAlgorithm &winogradConv(Dot dot = Dot::None);
const CpuAlgorithm &slidingWindow();
const CpuAlgorithm &planarWindow();
const CpuAlgorithm &rowReduction();
const CpuAlgorithm &loopNest();
const CpuAlgorithm &fusedAttention();
const CpuAlgorithm &sparseAlongTokens();
const CpuAlgorithm &sparseAlongFeatures();
const CpuAlgorithm &integerDepthwise(Dot dot);
const CpuAlgorithm &integerSparse(Dot dot);

} // namespace tenon
