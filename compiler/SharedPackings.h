// Has the variants of one target agree on each weight's packing, so that the module stores it once.
#pragma once

#include "ir/Choices.h"
#include "ir/support/Interruption.h"
#include "schedules/Algorithm.h"

#include "llvm/ADT/StringMap.h"

namespace tenon {

class SharedPackings {
public:
  explicit SharedPackings(const Target &target) : target_(target) {}

  /// Expects choices. A kernel that would pack its weight as no earlier variant does gets the
  /// fastest schedule that is found with one of their packings. A tuned schedule stays as it is.
  void share(FuncOp function, ShouldStop shouldStop);

private:
  /// How a kernel of an earlier variant reads a weight.
  struct Use {
    mlir::Attribute packing; ///< null if it reads the weight as it is
    Schedule schedule;
  };

  void adopt(Operation *kernel, ArrayRef<Use> uses);

  const Target &target_;
  llvm::StringMap<SmallVector<Use, 1>> uses_;          ///< by weight
  llvm::StringMap<std::optional<Schedule>> schedules_; ///< by key and packing
};

} // namespace tenon
