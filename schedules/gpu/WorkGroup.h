// A kernel whose task is one work-group, which its work-items compute together. Its scratch is
// local memory.
#pragma once

#include "schedules/emit/BlockedSum.h"
#include "schedules/emit/Kernel.h"

namespace tenon::gpu {

/// In floats: 128 bits, the most that one load moves on a GPU.
inline constexpr int64_t widestVector = 4;

/// The function that a kernel calls for the address of its `partials`.
inline constexpr llvm::StringLiteral partialsFunction = "partials";

/// The work-items of a group that compute one result between them.
struct Team {
  Index member;
  int64_t members;
  Index number; ///< among the group's teams
  int64_t count;
};

class WorkGroup : public Kernel {
public:
  using Kernel::Kernel;

  /// Declares how many work-items there are along each of some dimensions, and gives this one's
  /// place. Neighbours along the last run side by side, and should touch adjacent memory.
  Point item(ArrayRef<Extent> counts);

  /// In place of `task` and `item`: a work-item for each point of `grid`, in groups of `size`.
  /// Those past the end skip `body`, so it may hold no barrier.
  void forEachPoint(ArrayRef<Extent> grid, int64_t size, function_ref<void(Point)> body);

  /// Goes through every `members`-th index of `range`, from number `member` on. The steps of
  /// `blocking` are this member's.
  Values stridedLoop(const Range &range, const Index &member, int64_t members, SumBlocking blocking,
                     const Values &initial, function_ref<Values(Index, Values)> body) const;

  /// Waits for all the group's work-items, every one of which must get here.
  void barrier();

  /// Gives every member the combination of all members' `values`. It holds barriers. A team that
  /// is the whole group uses subgroup operations, if the device has them.
  Values combineAcross(const Team &team, Combiner combiner, Values values);

  /// A vector of `width` that has `scalar` of each lane's number; for a width of 1, just that.
  Expr gather(int64_t width, function_ref<Expr(int64_t lane)> scalar) const;

  /// The start of a vector of `width`, moved back to the last that lies within `extent`.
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
  Operation *call(StringRef name, Type result, ValueRange arguments = {});
  /// Calls one that gives a number from 0 to `most`.
  Index ask(StringRef name, int64_t most, ValueRange arguments = {});

  Expr combineInSubgroup(Combiner combiner, Expr value);
  Values combineBySubgroups(Combiner combiner, const Values &values);

  Region noBody_;
  mlir::ModuleOp module_ = builder.getBlock()->getParentOp()->getParentOfType<mlir::ModuleOp>();
};

/// How a work-item reduces `rounds` of `terms` values each, which have the type of `like`. Only a
/// sum of floats needs blocks.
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
