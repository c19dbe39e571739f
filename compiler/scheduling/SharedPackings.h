// Has the variants of one target agree on each weight's packing, so that the module stores it once.
#pragma once

#include "ir/support/Interruption.h"
#include "schedules/Algorithm.h"

#include "llvm/ADT/StringMap.h"

namespace tenon {

/// Both functions expect that schedules are chosen.
class SharedPackings {
public:
  explicit SharedPackings(const Target &target) : target_(target) {}

  /// Picks a packing for each weight. Of those that its kernels in `functions` prefer, it takes the
  /// one with the smallest estimated slowdown over all of them.
  void decide(ArrayRef<FuncOp> functions, ShouldStop shouldStop);

  /// Gives each kernel the fastest schedule that is found with its weight's packing. A tuned
  /// schedule stays as it is.
  void apply(FuncOp function, ShouldStop shouldStop);

private:
  /// A packing, and a schedule that has it at some size.
  struct Candidate {
    mlir::Attribute packing; ///< null if the weight is read as it is
    Schedule schedule;
  };

  static Candidate wantedBy(Operation *kernel);

  /// The packings that the kernels prefer. If none suits them all, or the weight is sparse, also
  /// those of the kernels' other algorithms.
  SmallVector<Candidate> candidatesFor(ArrayRef<Operation *> kernels);

  /// The schedule of `kernel` with the candidate's packing, if one is found.
  std::optional<Schedule> adapted(Operation *kernel, const Candidate &candidate);
  /// The time of `kernel` with the candidate's packing, over its time with the one it prefers.
  double slowdownOf(Operation *kernel, const Candidate &candidate);

  const Target &target_;
  llvm::StringMap<Candidate> decided_;                 ///< by weight
  llvm::StringMap<std::optional<Schedule>> schedules_; ///< by key and packing
};

} // namespace tenon
