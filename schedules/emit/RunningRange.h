// The range of all that one task stores to its kernel's result: a row of `tenon.partial_ranges`.
#pragma once

#include "schedules/emit/Buffer.h"

namespace tenon {

class RunningRange {
public:
  /// Starts from 0 to 0, in the entry block. `rows` are those of all tasks.
  RunningRange(const Emitter &emitter, Buffer rows, Value task);

  /// How many tasks there is room for.
  int64_t mostTasks() const { return rows_.extent(0).highest(); }

  /// Takes in a scalar, or a vector of any width.
  void widen(Expr values) const;

  /// Stores this task's row. The first of the `tasks` also clears the rows that none of them has.
  void finish(Extent tasks) const;

private:
  const Emitter &emitter_;
  Buffer rows_;
  Value task_;
  Lanes whole_;
  SmallVector<Buffer, 2> bounds_; ///< a vector for each side, which LLVM keeps in a register
};

/// The sides of a range, in the order in which they are stored.
inline constexpr Combiner rangeSides[] = {Combiner::Min, Combiner::Max};

/// `bound`, moved out to `x` on that `side`. It passes over a NaN, and so is one instruction.
Expr widenBound(Combiner side, Expr bound, Expr x);

} // namespace tenon
