// The dense matrix product that matmul and direct convolution share. They differ only in how they
// see their left operand and their result as matrices.
#pragma once

#include "schedules/cpu/Algorithms.h"

namespace tenon {

/// `batch` products of [rows, depth] by [depth, columns].
struct GemmShape {
  int64_t batch;
  Extent rows, depth, columns;
  int64_t leftBytes; ///< of one product's left operand, which is less than it seems under a window
};

/// How a schedule cuts a product into register tiles, and those into blocks for threads.
struct GemmPlan {
  GemmPlan(const GemmShape &shape, const Target &target, const Schedule &schedule);

  GemmShape shape;
  Schedule schedule;
  Extent width; ///< of a panel of the right operand
  Chunks rowTiles, panels;
  int64_t rowBlocks, columnBlocks;
};

class GemmAlgorithm : public CpuAlgorithm {
public:
  std::vector<Knob> knobs(Workload workload) const override;
  Schedule defaultSchedule(Workload workload) const override;
  Estimate estimate(Workload workload, const Schedule &schedule) const override;

protected:
  virtual GemmShape gemmOf(Operation *op) const = 0;

  /// The cycles that one product spends on its left operand for each block of columns.
  virtual double stagingCycles(Workload workload, const GemmPlan &plan) const { return 0; }

  /// How the weight is packed, if it is a constant.
  std::optional<Packing> packingOf(Workload workload, const Schedule &schedule,
                                   int64_t groups) const;

  /// Emits one block. `right` is [depth, columns] or, if the weight is packed, all of it, and
  /// `product` says which of the packed matrices to take.
  static void emitBlock(Kernel &kernel, const GemmPlan &plan, const Buffer &left,
                        const Buffer &right, const Index &product, const Epilogue &epilogue,
                        const Range &rowTiles, const Range &panels);
};

/// For a tile that stores its right operand as it goes. LLVM spills sums in a longer round.
inline constexpr int64_t stagingUnroll = 2;

/// The narrowest storage for a kernel's weight that the target can widen.
Narrowing narrowingFor(Operation *kernel, const Target &target);

/// Makes float32 of a vector of stored weights.
Expr widen(Expr stored, Narrowing narrowing);

} // namespace tenon
