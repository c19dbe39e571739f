// The algorithms for GPUs. An OpenCL device that is a CPU runs those of schedules/cpu instead.
#pragma once

#include "schedules/Algorithm.h"
#include "schedules/gpu/WorkGroup.h"

namespace tenon::gpu {

/// What a schedule asks of a GPU.
struct Work {
  int64_t groups, items;
  double operations;      ///< instructions of one work-item
  double waits;           ///< its trips to global memory that cannot overlap
  double globalBytes;     ///< that one group moves
  int64_t localBytes = 0; ///< of one group
  int64_t registers = 0;  ///< floats that one work-item keeps
  int64_t unrolled = 0;
  double loadsPerStep = 0, usefulShare = 1; ///< as in `Estimate`
};

class GpuAlgorithm : public Algorithm {
public:
  /// Unless overridden, the cheapest of the whole space.
  Schedule defaultSchedule(Workload workload) const override;
  /// Holds a work-group to the size and the local memory that every GPU offers.
  Error check(Workload workload, const Schedule &schedule) const final;
  Estimate estimate(Workload workload, const Schedule &schedule) const final;

  virtual Work work(Operation *op, const Schedule &schedule) const = 0;
  /// Expects layouts and packed weights.
  virtual void generate(WorkGroup &kernel, const Schedule &schedule) const = 0;

protected:
  /// The cheapest legal schedule among those whose knobs are at most as in `pinned`, and as near to
  /// that as the space allows.
  Schedule cheapest(Workload workload, const std::map<std::string, int64_t> &pinned) const;
};

/// 1, 2, 4, ..., up to `most`, or to the first that covers `extent`.
std::vector<int64_t> powersFor(Extent extent, int64_t most);

/// Vector widths that divide `extent`.
std::vector<int64_t> widthsFor(Extent extent);

/// What reading `floats` adjacent elements costs, in bytes: memory comes in sectors of 32.
double sectorBytes(int64_t floats);

/// The instructions with which a `Fusible` op finishes and stores one element.
double epilogueOperations(Operation *op);

ArrayRef<const GpuAlgorithm *> algorithms();

/// Fills in and finishes `kernel`, by the schedule that was chosen for its op.
void generateKernel(WorkGroup &kernel);

const GpuAlgorithm &vectorMap();
const GpuAlgorithm &plainItems();
const GpuAlgorithm &stagedProduct();
const GpuAlgorithm &directProduct();
const GpuAlgorithm &sparseProduct();
const GpuAlgorithm &slidingWindow();
const GpuAlgorithm &lineReduction();

} // namespace tenon::gpu
