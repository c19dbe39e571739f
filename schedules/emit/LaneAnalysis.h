// Uniformity analysis: how each value of a scalar body differs between the lanes of a vector. It
// says whether the body can run in vectors at all, and which of its reads and writes are one
// access.
#pragma once

#include "ir/Ops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tenon {

/// How a value changes from one lane to the next.
struct Variation {
  enum Kind {
    Uniform,
    Ramp,        ///< by `step`
    ClampedRamp, ///< by `step`, but for lanes at either end that a minimum or a maximum holds back
    Arbitrary
  };

  bool isRamp() const { return kind == Ramp || kind == ClampedRamp; }

  Kind kind = Uniform;
  int64_t step = 0;
};

/// The only index of a read or a write that differs between lanes, which is a ramp.
struct RampIndex {
  int64_t dimension;
  Variation variation;
};

class LaneAnalysis {
public:
  /// The lanes are neighbours along `dimension` of a map or a program. `varying` are those of the
  /// body's arguments that differ between them.
  LaneAnalysis(Region &body, int64_t dimension, ArrayRef<Value> varying);

  /// The lanes are consecutive iterations of `loop`.
  explicit LaneAnalysis(mlir::scf::ForOp loop);

  Variation of(Value value) const { return variations_.lookup(value); }
  bool isUniform(Value value) const { return of(value).kind == Variation::Uniform; }
  bool areUniform(ValueRange values) const;
  std::optional<RampIndex> rampIndexOf(ValueRange indices) const;

  /// True if lanes could take different branches, or go round a loop different numbers of times.
  bool diverges() const { return diverges_; }

private:
  void propagate(Region &region);
  void visit(Operation *op);
  void visitCarried(Operation *op, ValueRange incoming);
  Variation resultOf(Operation *op) const;

  std::optional<int64_t> dimension_;
  llvm::DenseMap<Value, Variation> variations_; ///< all but the uniform
  bool diverges_ = false, isSettled_ = false;
};

/// True for an innermost loop of a program whose iterations are independent, and write neighbouring
/// elements.
bool isParallelLoop(mlir::scf::ForOp loop);

} // namespace tenon
