// What a schedule asks of a GPU, and how long that takes on the one that the target describes.
#pragma once

#include "ir/target/GpuModel.h"
#include "schedules/Algorithm.h"
#include "schedules/model/Bytes.h"

namespace tenon::gpu {

struct Work {
  int64_t groups;         ///< work-groups
  int64_t items;          ///< work-items in each
  double instructions;    ///< of one work-item
  double waits;           ///< its trips to global memory that cannot overlap
  double globalBytes;     ///< that one group moves
  int64_t localBytes = 0; ///< of one group
  int64_t registers = 0;  ///< floats that one work-item computes with
  /// Those that it keeps meanwhile: operands on their way to local memory, and totals of long sums.
  int64_t heldRegisters = 0;
  int64_t partialBytes = 0; ///< that all groups leave for a second launch, if there is one

  // As in `Estimate`.
  int64_t unrolled = 0;
  double loadsPerStep = 0, usefulShare = 1;
};

inline const GpuModel &gpuOf(Workload workload) { return *workload.target.gpu; }

/// What estimates count for an extent: its typical size, but never nothing if it is open.
inline int64_t typicalOf(Extent extent) {
  return std::max<int64_t>(extent.typical(), extent.isOpen());
}

/// How many loads a driver's compiler is taken to have in flight, by unrolling a loop of its own.
inline constexpr int64_t loadsInFlight = 4;

/// Holds a work-group to the size and the local memory that `gpu` offers. The error quotes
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
