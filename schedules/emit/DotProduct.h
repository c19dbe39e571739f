// Code for the integer dot products of ir/target/Dots.h, and for the words that they multiply.
#pragma once

#include "ir/target/Dots.h"
#include "schedules/emit/Buffer.h"

namespace tenon {

/// The integer type of the values that `dot` multiplies.
Type valueTypeOf(Dot dot, mlir::MLIRContext *context);

/// The same bits, as a vector of `element`.
Expr reinterpret(Expr vector, Type element);

/// Integers as the type `element`, which is no narrower.
Expr extend(Expr values, Type element, bool isUnsigned);

/// The integer of `bytes` that starts at the first element of `memory`, at any alignment.
Expr loadWord(const Emitter &emitter, const Buffer &memory, int64_t bytes);

/// The first operand of one step of `dot`: the words at the first element of each of its `rows`,
/// repeated for each lane.
Expr loadRows(const Emitter &emitter, Dot dot, ArrayRef<Buffer> rows);

/// A vector of words, each of which holds one lane of all the `rows`: a power of two of them.
Expr interleave(const Emitter &emitter, ArrayRef<Expr> rows);

/// `sums` plus the products of `a` and `b`, which are vectors of any integer type that hold words.
Expr addDot(const Emitter &emitter, Dot dot, Expr a, Expr b, Expr sums);

/// The two halves of `Dot::Maddubs`, for a caller that adds many results of the first in 16 bits:
/// the sums of two products of unsigned `a` and signed `b`, and the sums of two of those in 32
/// bits.
Expr multiplyBytePairs(Expr a, Expr b);
Expr widenPairs(Expr shorts);

/// One row of the sums of a dot product that takes two.
Expr rowOfPair(Expr sums, int64_t row);

} // namespace tenon
