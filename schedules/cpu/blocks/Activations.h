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

  /// What the rounded activations of a group are multiples of.
  Expr scale(const Index &row, const Index &group) const;

  /// What a zero point of 1 adds to the products of a group, or the weight's own if it has just
  /// one.
  Expr correction(const Index &row, const Index &group) const;

private:
  struct Moments {
    Expr centered(Expr x) const;

    /// Terms of the mean. A second holds what rounding left of that of a large, nearly constant
    /// row.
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
