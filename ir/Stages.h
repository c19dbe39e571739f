// When each symbol gets its value, by the rules of ControlFlow.td.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// Numbers the stages of a function: the stretches of ops in which the host program knows the same
/// sizes. Each knows more than the one before. Stage 0 knows those that are the same throughout a
/// call, or throughout all trips of a loop. Stage 1 adds a loop's counter and its carried values'
/// sizes. Each op that gives a symbol its value starts another. Ops that do not may be added while
/// this is in use.
class Stages {
public:
  explicit Stages(FuncOp function);

  /// The first stage that knows all of `extents`.
  int64_t of(ArrayRef<Extent> extents) const;

  /// The stage in which `op` starts.
  int64_t at(Operation *op) const;

  /// Whether `value` is a result of a branch or a loop that cannot be given a place beforehand: it
  /// is carried, or the op decides its size. It lies in arenas that hold nothing else.
  bool hasOwnArena(Value value) const;

private:
  /// Gives `stage` to those of `extents` that are new symbols, and says whether there was one.
  bool define(ArrayRef<Extent> extents, int64_t stage);

  llvm::DenseMap<const Formula *, int64_t> stages_;
  SmallVector<Operation *> starters_; ///< of stages 2, 3 and so on
};

} // namespace tenon
