// The dense GEMM that matmul and direct convolution share. They differ only in how they see their
// first operand and their result as matrices.
//
// B is cut into panels of a few vectors of columns, and A into row tiles of a few rows. One of each
// gives a register tile of the result. A task is a block of row tiles by a block of panels.
#pragma once

#include "schedules/GemmShape.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/emit/MicroKernel.h"

namespace tenon {

template <typename T>
struct GemmKnobs {
  T rows;           ///< of the register tile
  T vectors;        ///< of the register tile, and so of a panel
  T unroll;         ///< steps of K in the hot loop's body
  T partials;       ///< sets of accumulators that take turns
  T rowBlocks;      ///< how many blocks the row tiles are dealt into
  T columnBlocks;   ///< and the panels
  T rowsOuter;      ///< 1 puts the loop over row tiles outside the loop over panels
  T staging;        ///< 1 copies each panel into scratch, widened and without gaps, before its use
  T streams;        ///< stretches of K that are read side by side
  T prefetch;       ///< 1 fetches the next packed panel while this one is in use
  T prefetchResult; ///< 1 fetches what the epilogue reads and writes while the tile is computed
  T channelBlock;   ///< the result's columns lie in blocks of this many; 0 is one block

  void forEach(auto &&knob) {
    knob("rows", rows);
    knob("vectors", vectors);
    knob("unroll", unroll);
    knob("partials", partials);
    knob("row_blocks", rowBlocks);
    knob("column_blocks", columnBlocks);
    knob("rows_outer", rowsOuter);
    knob("staging", staging, Optional{});
    knob("streams", streams, Optional{});
    knob("prefetch", prefetch);
    knob("prefetch_result", prefetchResult);
    knob("channel_block", channelBlock);
  }
};

/// What is multiplied, whatever the schedule.
struct GemmProblem : GemmShape {
  int64_t resultBytes() const { return countOf({m, n}) * bytesOf(element); }

  Type element;
  /// Of one product's A. A convolution's rows overlap, so there it is less than m by k.
  int64_t aBytes;
};

/// How some knobs cut a problem.
struct GemmPlan {
  GemmPlan(const GemmProblem &problem, const Target &target, const GemmKnobs<int64_t> &knobs);

  int64_t rowTilesInBlock() const { return ceilDiv(rowTiles.count(), rowBlocks).fixed(); }

  /// Gives `staging` and `streams`, where they are unset, the values that suit the rest. `packed`
  /// is how B is stored if it is a packed weight.
  void fillOptionalKnobs(std::optional<Narrowing> packed);

  GemmProblem problem;
  GemmKnobs<int64_t> knobs;
  int64_t width; ///< of a panel
  Chunks rowTiles, panels;
  int64_t rowBlocks, columnBlocks;
};

class GemmAlgorithm : public TypedAlgorithm<GemmKnobs, Kernel> {
public:
  Space space(Workload workload) const override;
  Knobs defaultKnobs(Workload workload) const override;
  void fillOptional(Workload workload, Knobs &knobs) const override;
  Error check(Workload workload, const Knobs &knobs) const override;
  Estimate estimate(Workload workload, const Knobs &knobs) const override;

protected:
  virtual GemmProblem problemOf(Operation *op) const = 0;

  /// The cycles that one product spends on copying A, for each block of columns.
  virtual double copyingCycles(Workload workload, const GemmPlan &plan) const { return 0; }

private:
  Knobs chooseRegisterTile(Workload workload) const;
  Knobs chooseBlocks(Workload workload, Knobs knobs) const;
};

/// How the kernel's weight is packed into the plan's panels, if it is a float32 constant.
std::optional<Packing> panelPackingOf(Workload workload, const GemmPlan &plan, int64_t groups);

} // namespace tenon
