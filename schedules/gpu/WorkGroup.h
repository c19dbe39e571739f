// A kernel whose task is one work-group, which its work-items compute together. Its scratch is
// local memory.
#pragma once

#include "schedules/emit/BlockedSum.h"
#include "schedules/emit/Kernel.h"

namespace tenon::gpu {

/// In floats: 128 bits, the most that one load moves on a GPU.
inline constexpr int64_t widestVector = 4;

/// A kernel gets the address of its `partials` by calling this name. No such function exists: the
/// printer of OpenCL C replaces the call with a parameter.
inline constexpr llvm::StringLiteral partialsFunction = "partials";

/// The work-items of a group that compute one result together, as a warp often does in CUDA.
struct Team {
  Index member;    ///< this work-item's position in its team
  int64_t members; ///< work-items in each team
  Index number;    ///< this team's position in the group
  int64_t count;   ///< teams in the group
};

class WorkGroup : public Kernel {
public:
  using Kernel::Kernel;

  /// Declares how many work-items there are along each of some dimensions, and gives this one's
  /// place. Neighbours along the last run side by side, and should touch adjacent memory.
  Point item(ArrayRef<Extent> counts);

  /// In place of `task` and `item`: a work-item for each point of `grid`, in groups of `size`.
  /// Those past the end skip `body`, so it must not contain a barrier.
  void forEachPoint(ArrayRef<Extent> grid, int64_t size, function_ref<void(Point)> body);

  /// A block-stride loop: visits every `members`-th index of `range`, starting at offset `member`.
  /// `blocking` counts only the steps that this member takes.
  Values stridedLoop(const Range &range, const Index &member, int64_t members, SumBlocking blocking,
                     const Values &initial, function_ref<Values(Index, Values)> body) const;

  /// Waits for all the group's work-items, every one of which must get here.
  void barrier();

  /// An all-reduce: every member gets the combination of all members' `values`. It contains
  /// barriers, so every work-item must call it. A team that is the whole group uses subgroup
  /// operations, if the device has them.
  Values combineAcross(const Team &team, Combiner combiner, Values values);

  /// The vector {scalar(0), ..., scalar(width - 1)}, or for a width of 1 the scalar itself.
  Expr buildVector(int64_t width, function_ref<Expr(int64_t lane)> scalar) const;

  /// `start`, or if a vector of `width` there would pass `extent`, the start of the last vector
  /// that does not. Work-items past the end can then load without a branch.
  Index clamp(const Index &start, Extent extent, int64_t width = 1) const;

  /// Global memory, which the first launch fills for the second (see Launches.h). Both must ask for
  /// the same shapes, in the same order. It is float32 unless given.
  Buffer partials(ArrayRef<Extent> shape, Type element);
  Buffer partials(ArrayRef<Extent> shape) { return partials(shape, builder.getF32Type()); }

  /// An epilogue that only stores.
  Epilogue storingTo(const Buffer &destination) { return {*this, noBody_, {{}, destination}}; }

  bool isSecondLaunch = false;
  int64_t items = 1;
  Index itemNumber; ///< within the group
  Extent partialBytes = 0;

private:
  /// Calls a built-in function of OpenCL C.
  Operation *callBuiltin(StringRef name, Type result, ValueRange arguments = {});
  /// Calls a built-in function whose result is an integer from 0 to `most`.
  Index callForIndex(StringRef name, int64_t most, ValueRange arguments = {});

  Expr combineInSubgroup(Combiner combiner, Expr value);
  Values combineBySubgroups(Combiner combiner, const Values &values);

  Region noBody_;
  mlir::ModuleOp module_ = builder.getBlock()->getParentOp()->getParentOfType<mlir::ModuleOp>();
};

/// How to block a reduction loop of `rounds` iterations, each of which adds `terms` values of the
/// type of `like`. Only a sum of floats loses accuracy with its length, and so gets blocks.
SumBlocking blockingFor(Combiner combiner, Expr like, Extent rounds, int64_t terms = 1);

/// The local memory that a scratch of `floats` takes.
int64_t localBytesOf(int64_t floats);

/// The local memory that `combineAcross` takes, if the group has `floats` for each of `members`.
int64_t combiningBytes(int64_t floats, int64_t members);

/// The widest vector of at most `most` lanes that divides `extent` at every size, so that none is
/// partly filled.
int64_t widthFor(Extent extent, int64_t most = widestVector);

/// The largest divisor of `extent` that is at most `most`.
int64_t divisorOf(Extent extent, int64_t most);

} // namespace tenon::gpu
