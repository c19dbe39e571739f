// The activations of a block matmul, in scratch: normalised, through the prologue, perhaps rounded
// to int8, and in the order that the arithmetic takes them.
#pragma once

#include "schedules/cpu/blocks/BlockArithmetic.h"
#include "schedules/emit/Kernel.h"

namespace tenon {

class Activations {
public:
  /// With room for `rows`.
  Activations(Kernel &kernel, const BlockArithmetic &arithmetic, int64_t rows);

  /// Fills row `row` from row `source` of the kernel's input.
  void prepare(const Index &row, const Index &source) const;

  /// The operand of step number `step` along K.
  Expr operand(const Index &row, const Index &step) const;

  /// The quantisation scale of a group's int8 activations.
  Expr scale(const Index &row, const Index &group) const;

  /// What to add to a group's products for the weights' zero point: -zero * the activations' sum.
  /// If zero points vary, this is for a zero point of 1, and the caller multiplies by the real one.
  Expr correction(const Index &row, const Index &group) const;

private:
  struct Moments {
    Expr centered(Expr x) const;

    /// None for an RMS normalisation. Otherwise the mean, and the mean of what is left after
    /// subtracting that, which recovers the rounding error in a large, nearly constant row.
    Values means;
    Expr reciprocalDeviation;
  };

  Expr meanOf(const Buffer &row, function_ref<Expr(Expr)> term) const;
  Moments momentsOf(const Buffer &row) const;
  void applyPrologue(const Index &source) const;
  void arrangeGroup(const Index &row, const Index &group) const;

  const Kernel &kernel_;
  BlockMatmulOp op_;
  BlockArithmetic arithmetic_;
  int64_t depth_, paddedDepth_;
  Buffer floats_;  ///< [1, padded K]: one row after the prologue
  Buffer values_;  ///< [rows, padded K]
  Buffer factors_; ///< [rows, groups, scale and correction]
};

} // namespace tenon
