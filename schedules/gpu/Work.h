// The cost model for GPUs. An algorithm counts the resources that a schedule uses, as a `Work`, and
// this turns the counts into a time on the GPU that the target describes.
#pragma once

#include "ir/target/GpuModel.h"
#include "schedules/Algorithm.h"
#include "schedules/model/Bytes.h"

namespace tenon::gpu {

struct Work {
  int64_t groups;         ///< work-groups
  int64_t items;          ///< work-items in each
  double instructions;    ///< of one work-item
  double memoryStalls;    ///< how often one work-item waits a full global memory latency
  double globalBytes;     ///< that one group moves
  int64_t localBytes = 0; ///< of one group
  int64_t registers = 0;  ///< floats that one work-item computes with
  /// Further floats that stay live across the hot loop: operands on their way to local memory,
  /// and the running totals of long sums.
  int64_t heldRegisters = 0;
  int64_t partialBytes = 0; ///< that all groups leave for a second launch, if there is one

  // As in `Estimate`.
  int64_t unrolled = 0;
  double loadsPerStep = 0, usefulShare = 1;
};

inline const GpuModel &gpuOf(Workload workload) { return *workload.target.gpu; }

/// The size that estimates assume for an extent: its typical size, and at least 1 if it is open.
inline int64_t typicalOf(Extent extent) {
  return std::max<int64_t>(extent.typical(), extent.isOpen());
}

/// How many loads of a rolled loop are assumed to overlap, since the driver's compiler unrolls it.
inline constexpr int64_t loadsInFlight = 4;

/// Fails if a work-group has more work-items or local memory than `gpu` allows. The error quotes
/// `schedule`.
Error checkLimits(const Work &work, const GpuModel &gpu, function_ref<Schedule()> schedule);

Estimate estimateOf(const Work &work, const Target &target);

/// The bytes that move when `floats` adjacent elements of global memory are read.
double sectorBytes(const GpuModel &gpu, int64_t floats);

/// The instructions of `combineAcross` for one value, with its barriers.
double combiningInstructions(const GpuModel &gpu, int64_t teams, int64_t members);

/// The instructions with which a kernel finishes and stores one element.
double epilogueInstructions(Operation *op);

} // namespace tenon::gpu
