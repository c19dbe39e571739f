// Estimates for the schedules of one `tenon.compute`, whose inputs are taken to be row-major.
#pragma once

#include "schedules/Algorithm.h"
#include "schedules/cpu/nest/NestPlan.h"

namespace tenon {

class NestModel {
public:
  using Knobs = NestKnobs<int64_t>;

  explicit NestModel(Workload workload);
  NestModel(const NestModel &) = delete;

  Tiling tilingOf(const Knobs &knobs) const;

  /// The vector registers that the hot loop needs.
  int64_t registersOf(const Tiling &tiling, const Knobs &knobs) const;

  /// The cycles of all the tiles, if memory kept up and every input that can be staged were.
  double bestCyclesOf(const Tiling &tiling, const Knobs &knobs) const;

  Estimate estimate(const Knobs &knobs) const;

  /// Whether the knob `fma` has anything to change.
  bool canAddByFma() const;

  Workload workload;
  ComputeOp op;
  Computation computation;

private:
  using Sizes = SmallVector<double, 8>;
  using IsStaged = function_ref<bool(const Access &)>;

  /// The vector operations of one term, by the units that they need.
  struct Operations {
    double adds = 0, multiplies = 0, others = 0;
    double extremes = 0; ///< minima and maxima of floats, which take more if they keep NaNs

    double total() const { return adds + multiplies + others; }
  };

  /// What the lines of a box of an input take in a cache.
  struct Footprint {
    double bytes;
    double room; ///< more than that, if a stride crowds them into a few sets
  };

  Operations operationsAlong(int64_t vectorAxis) const;
  Operations withCombiner(const Knobs &knobs) const;
  double tripsAlong(const Tiling &tiling, int64_t axis) const;
  double tripsAlong(const Tiling &tiling, ArrayRef<int64_t> axes) const;
  double meanCount(const Tiling &tiling, TileSide side) const;
  double loadsPerStep(const Tiling &tiling, IsStaged isStaged) const;
  double stepCycles(const Tiling &tiling, const Knobs &knobs, IsStaged isStaged) const;
  double finishCycles(const Tiling &tiling) const;
  double computeCycles(const Tiling &tiling, const Knobs &knobs, IsStaged isStaged) const;

  double bandsOf(const NestPlan &plan) const;
  double sectionsOf(const NestPlan &plan) const;
  Sizes sizesOver(const NestPlan &plan, int levels) const;
  Footprint footprintOf(const Access &access, const Sizes &sizes, bool isStaged) const;
  Footprint footprintOf(const NestPlan &plan, int levels) const;
  double trafficInto(const NestPlan &plan, double cacheBytes) const;
  double panelCycles(const NestPlan &plan) const;
  double scanCycles(const NestPlan &plan) const;
  double resumeCycles(const NestPlan &plan) const;

  Sizes extents_;                      ///< that schedules are chosen for
  SmallVector<Operations> operations_; ///< by the axis of the vectors
  bool fusesProduct_, hasAddition_, interleavesTerms_;
  double epilogueCycles_;
};

} // namespace tenon
