// The innermost code of every matrix product, dense or sparse: one step of K on a register tile.
//
//   for row:  for vector:  accumulators[row][vector] += a[row] * b[vector]
#pragma once

#include "ir/target/Dots.h"
#include "schedules/emit/RegisterTile.h"

namespace tenon {

/// The multiply-add that a micro-kernel is made of, for one type of element on one target.
struct MultiplyAdd {
  static MultiplyAdd of(Type element, const Target &target);
  /// The target must have `dot` for a first operand of that sign.
  static MultiplyAdd of(Dot dot, mlir::MLIRContext *context, const Target &target, bool isUnsigned);

  Type operand, accumulator;
  Expr (*emit)(Expr a, Expr b, Expr accumulator);
  int64_t lanes;       ///< of a vector; as many for every type, so that epilogues are alike
  int64_t registers;   ///< that a vector of accumulators fills
  int64_t temporaries; ///< registers for the intermediate results of one multiply-add
  double cycles;       ///< the reciprocal throughput, for one vector
  double latency;      ///< until its result can be added to

  /// If set, this is emitted in place of `emit`, and its operands are vectors of words.
  Dot dot = Dot::None;
  int64_t rows = 1; ///< that one vector of accumulators holds
  int64_t registersOfA = 1, registersOfB = 1;
  /// The vectors are the dot product's first operand, and the rows its second.
  bool isTransposed = false;
};

struct MicroKernel {
  /// For float32, with one set of accumulators.
  static MicroKernel float32(mlir::MLIRContext *context, const Target &target, int64_t rows,
                             int64_t vectors);

  MultiplyAdd multiplyAdd;
  int64_t rows, vectors;
  /// Sets of accumulators that take turns, so that a small tile does not wait on its own additions.
  int64_t partials = 1;

  /// How many groups of rows there are, of as many as one multiply-add takes.
  int64_t height() const { return ceilDiv(rows, multiplyAdd.rows); }

  // Code. The accumulators of all partials are one list, which loops carry.

  Values zeros(const Emitter &emitter) const;

  /// Adds to partial number `turn`, modulo their count, the outer product of `a`, a scalar for each
  /// row or the words of each group of rows, and `b`, a vector for each column of vectors.
  Values step(const Emitter &emitter, Values accumulators, int64_t turn,
              function_ref<Expr(int64_t row)> a, function_ref<Expr(int64_t vector)> b) const;

  /// The sum of the partials.
  RegisterTile total(Values accumulators) const;

  // Costs.

  /// The vector registers that are live in a step.
  int64_t registers(const Target &target) const;

  /// The most rows, up to `rows`, whose registers the target has.
  int64_t mostRows(const Target &target) const;

  double loadsPerMultiplyAdd() const;

  /// The cycles of a step that makes `extraLoads` beyond those of its operands.
  double cyclesPerStep(const Target &target, double extraLoads = 0) const;

  /// As many partials as hide the latency of a multiply-add and fit in the registers.
  int64_t usefulPartials(const Target &target) const;
};

} // namespace tenon
