// Operands that a work-group copies to local memory, one step of K at a time.
//
// With two buffers, the loads of the next step are under way while this one is multiplied, and a
// step needs only one barrier:
//
//   copy the first step;  barrier
//   for step:
//     load the next step into registers
//     multiply from this step's buffer
//     store the registers in the other buffer;  barrier
#pragma once

#include "schedules/gpu/gemm/ItemTile.h"
#include "schedules/gpu/gemm/Operands.h"

namespace tenon::gpu {

template <typename T>
struct StagingKnobs {
  T kStep;   ///< how much of K is staged at a time
  T unroll;  ///< of the loop over a step
  T buffers; ///< 1 or 2

  void forEach(auto &&knob) {
    knob("depth", kStep);
    knob("unroll", unroll);
    knob("buffers", buffers, Optional{});
  }
};

using Staging = StagingKnobs<int64_t>;

StagingKnobs<KnobValues> stagingSpace();

/// Short steps, fully unrolled and double-buffered.
StagingKnobs<KnobValues> defaultStagingSpace();

/// [buffers, rows, k] in local memory. The rows are adjacent, so that a work-item reads its own as
/// vectors. The padding puts what neighbouring work-items store into different banks.
Layout stagedLayout(int64_t buffers, int64_t rows, int64_t k);
int64_t stagedBytes(int64_t buffers, int64_t rows, int64_t k);

/// The part of an operand that a group holds in local memory. Rows past the operand's end repeat
/// its last ones, and K is filled up to whole steps with zeros.
class StagedTile {
public:
  StagedTile(WorkGroup &kernel, Operand operand, int64_t rows, const Staging &staging);

  /// The same memory, for the rows from `first` on.
  StagedTile from(Index first) const;

  /// The buffer that holds `step`, as [rows, k].
  Buffer bufferOf(const Index &step) const;

  /// This work-item's share of a step. Neighbouring work-items take neighbouring vectors.
  Values load(const Index &step) const;
  void store(const Values &vectors, const Index &step) const;
  /// Loads and stores a step one vector at a time, which takes fewer registers.
  void copy(const Index &step) const;

private:
  Point placeOf(const Index &vector) const;
  Index firstKOf(const Index &step) const;
  Expr loadVector(const Index &vector, const Index &step) const;

  const WorkGroup *kernel_;
  Operand operand_;
  Staging staging_;
  Buffer memory_;
  Lanes lanes_;
  Shape vectors_; ///< of one step: across the operand's memory, and along it
  Index firstRow_;
};

/// A product of two matrices in local memory, both [rows, k], for one work-item's register tile.
Values multiplyStaged(const WorkGroup &kernel, const ItemTile &tile, const Buffer &a,
                      const Buffer &b, const Staging &staging, Values accumulators);

/// The loop at the top of this file. It calls `add` for each of `steps`, once `stages` hold that
/// step. A barrier precedes the first call and follows the last. So `add` may also read what the
/// group wrote to local memory earlier, and the caller may overwrite that afterwards.
Values sumStagedSteps(WorkGroup &kernel, ArrayRef<StagedTile> stages, const Staging &staging,
                      const Range &steps, SumBlocking blocking, const Values &initial,
                      function_ref<Values(const Index &step, Values accumulators)> add);

/// What an estimate knows of a `StagedTile`.
struct StagedOperand {
  int64_t rows;
  double instructions; ///< for each element, with its address
  bool runsAlongK;
};

/// Adds to `work` all but the multiply-adds of so many staged `steps`.
void addStagedSteps(Work &work, const GpuModel &gpu, const GemmTiling &tiling,
                    const Staging &staging, double steps, ArrayRef<StagedOperand> operands);

} // namespace tenon::gpu
