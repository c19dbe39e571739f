// How words of codes meet activations: as floats, or through an integer dot product.
//
// A word gives the operands of several steps. With a dot product, step j takes the j-th code of
// each of the word's bytes or halves, which costs a shift and a mask, and the activations are put
// in that order. With floats, a code is masked where it lies, and its activation is divided by the
// power of 2 that this leaves in it.
#pragma once

#include "ir/BlockQuantization.h"
#include "schedules/emit/Buffer.h"

namespace tenon {

struct BlockArithmetic {
  static BlockArithmetic of(BlockMatmulOp matmul, const Target &target);

  bool isFloat() const { return dot == Dot::None; }

  /// The values of K that one step takes.
  int64_t depth() const { return isFloat() ? 1 : formatOf(dot).depth; }
  int64_t stepsPerWord() const { return packing.codesPerWord() / depth(); }

  Type activationType(OpBuilder &builder) const;
  Type operandType(OpBuilder &builder) const;

  /// A vector of consecutive activations, for whole words, as the steps take them.
  Expr arrange(const Emitter &emitter, Expr activations) const;

  /// The arranged activations of one step, for every lane.
  Expr broadcast(const Emitter &emitter, const Buffer &activations) const;

  /// The weights' operand for one of the steps of `words`.
  Expr operand(Expr words, int64_t step) const;

  /// `sums`, which are absent at the start of a group, plus the products of one step.
  Expr add(const Emitter &emitter, std::optional<Expr> sums, Expr weights, Expr activations) const;

  /// The sums of a whole group, in float32.
  Expr total(Expr sums) const;

  BlockPacking packing;
  Dot dot;
  /// What `operand` takes from each code, where the dot product needs it to be signed.
  int64_t codeOffset;
};

} // namespace tenon
