// The dense GEMM that matmul and direct convolution share. They differ only in how they see their
// first operand and their result as matrices.
//
// B is cut into panels of a few vectors of columns, and A into row tiles of a few rows. One of each
// gives a register tile of the result. A task is a block of row tiles by a block of panels.
//
// With open sizes, the register tile and the packing are those for many rows, and the blocks are
// worked out at run time.
#pragma once

#include "schedules/GemmShape.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/emit/MicroKernel.h"
#include "schedules/model/PlannedSizes.h"

namespace tenon {

template <typename T>
struct GemmKnobs {
  T rows;           ///< of the register tile
  T vectors;        ///< of the register tile, and so of a panel
  T unroll;         ///< steps of K in the hot loop's body
  T partials;       ///< sets of accumulators that take turns
  T rowBlocks;      ///< how many blocks the row tiles, or each `plannedRows`, are dealt into
  T columnBlocks;   ///< and the panels; with open rows, the most
  T rowsOuter;      ///< 1 puts the loop over row tiles outside the loop over panels
  T staging;        ///< 1 copies each panel into scratch, widened and without gaps, before its use
  T streams;        ///< stretches of K that are read side by side; if rows are open, by a lone tile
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

/// How a product of bytes is made of dot products (integer/IntegerGemm.h).
struct GemmWords {
  Dot dot = Dot::None;
  Extent runs = 1, run = 1; ///< that K is made of, and the values in each
  bool isUnsigned = false;
  double excess = 0;       ///< the entries of the residual for each word
  int64_t resultBytes = 0; ///< of one element, after the epilogue
  bool pairsRows = false;  ///< in a copy of A (integer/RowPairs.h)
};

/// What is multiplied, whatever the schedule.
struct GemmProblem : GemmShape {
  bool isInWords() const { return words.dot != Dot::None; }
  bool hasResidual() const { return words.excess > 0; }
  Extent resultBytes() const {
    return m * n * (isInWords() ? words.resultBytes : bytesOf(element));
  }

  /// The values that each of the `k` steps takes of a row or a column.
  int64_t depth() const { return isInWords() ? formatOf(words.dot).stepDepth() : 1; }
  MultiplyAdd multiplyAdd(const Target &target) const;

  /// How fast one core gets a weight: from memory, unless the last step has left it in cache.
  double weightBytesPerCycle(const Target &target) const;

  /// The fixed problem that schedules are chosen and estimated for.
  GemmProblem planned() const;

  /// The multiply-adds at the typical sizes, over those of `planned`.
  double typicalShare() const;

  Type element;
  /// Of one product's A. A convolution's rows overlap, so there it is less than m by k.
  Extent aBytes;
  GemmWords words;
  bool isRepeated = false; ///< as a recurrent layer's step is
};

/// How some knobs cut a problem.
struct GemmPlan {
  GemmPlan(const GemmProblem &problem, const Target &target, const GemmKnobs<int64_t> &knobs);

  /// The plan for `problem.planned()`, whose sizes are all fixed.
  static GemmPlan planned(const GemmProblem &problem, const Target &target,
                          const GemmKnobs<int64_t> &knobs);

  Extent rowTilesInBlock() const { return ceilDiv(rowTiles.count(), rowBlocks); }

  /// No block has more rows, at any size.
  int64_t mostRowsInBlock() const;

  /// Gives `staging` and `streams`, where they are unset, the values that suit the rest. `packed`
  /// is how B is stored if it is a packed weight.
  void fillOptionalKnobs(const Target &target, std::optional<Narrowing> packed);

  /// With open sizes, has `kernel` deal its blocks to as many tasks as the size at hand repays.
  void limitTasks(Kernel &kernel) const;

  GemmProblem problem;
  GemmKnobs<int64_t> knobs;
  int64_t width; ///< of a panel
  Chunks rowTiles, panels;
  Extent rowBlocks, columnBlocks; ///< at least 1
};

inline constexpr int64_t mostStreams = 8;

/// True for AVX-512, whose many registers allow tiles that are slower than they promise.
inline bool hasWideVectors(const Target &target) { return target.lanes >= 16; }

/// A taller register tile reads more rows of A than L1 has ways. Open rows also need code for each
/// height up to the tallest.
inline constexpr int64_t tallestDefaultTile = 8;

/// From this many row tiles on, a panel is worth copying into the form that the hot loop likes.
inline constexpr int64_t rowTilesThatRepayStaging = 4;

class GemmAlgorithm : public TypedAlgorithm<GemmKnobs, Kernel> {
public:
  /// With a `dot` it is for products of bytes, and has that in its name.
  GemmAlgorithm(StringRef name, Dot dot) : dot(dot), name_(nameWith(name, dot)) {}

  StringRef name() const final { return name_; }
  bool isForBytes() const final { return dot != Dot::None; }
  Space space(Workload workload) const override;
  Knobs defaultKnobs(Workload workload) const override;
  void fillOptional(Workload workload, Knobs &knobs) const override;
  Error check(Workload workload, const Knobs &knobs) const override;
  Estimate estimate(Workload workload, const Knobs &knobs) const override;

protected:
  virtual GemmProblem problemOf(Operation *op) const = 0;

  /// Whether the dot product, if there is one, suits the target and the weight.
  bool suitsDot(Workload workload) const;

  /// The cycles that one product spends on copying A, for each block of columns. The plan is the
  /// `planned` one.
  virtual double copyingCycles(Workload workload, const GemmPlan &plan) const { return 0; }

  Dot dot;

private:
  std::string name_;

  Knobs chooseRegisterTile(Workload workload) const;
  Knobs chooseBlocks(Workload workload, Knobs knobs) const;
  Knobs chooseOpenBlocks(Workload workload, Knobs knobs) const;
};

/// How the kernel's weight is packed into the plan's panels, if it is a constant.
std::optional<Packing> panelPackingOf(Workload workload, const GemmPlan &plan, int64_t groups);

} // namespace tenon
