// Has the variants of one target agree on each weight's packing, so that the module stores it once.
#pragma once

#include "ir/support/Interruption.h"
#include "schedules/Algorithm.h"

#include "llvm/ADT/StringMap.h"

namespace tenon {

/// Both functions expect choices.
class SharedPackings {
public:
  explicit SharedPackings(const Target &target) : target_(target) {}

  /// Takes for each weight, of the packings that its kernels in `functions` want, the one that is
  /// estimated to slow them least.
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

  /// What the kernels want, and where that may not do, what their other algorithms would.
  SmallVector<Candidate> candidatesFor(ArrayRef<Operation *> kernels);

  /// The schedule of `kernel` with the candidate's packing, if one is found.
  std::optional<Schedule> adapted(Operation *kernel, const Candidate &candidate);
  double slowdownOf(Operation *kernel, const Candidate &candidate);

  const Target &target_;
  llvm::StringMap<Candidate> decided_;                 ///< by weight
  llvm::StringMap<std::optional<Schedule>> schedules_; ///< by key and packing
};

} // namespace tenon
