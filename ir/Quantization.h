// The ops of Quantization.td.
#pragma once

#include "ir/Ops.h"

#define GET_OP_CLASSES
#include "ir/Quantization.h.inc"

namespace tenon {

/// On a float32 constant: the type that it was widened from, and that a packing may store it in
/// again. For i8, its elements are differences of two bytes.
inline constexpr llvm::StringLiteral widenedFromAttr = "tenon.widened_from";

inline bool isHalfFloat(Type element) { return element.isF16() || element.isBF16(); }

/// True for a kernel that stores each element of its one result when it is final, and never before.
bool canFindRanges(Operation *op);

/// The `tenon.partial_ranges` that `op` finds, or null.
Value partialRangesOf(Operation *op);

/// The results of `op`, and then the partial ranges that it finds.
SmallVector<Value> tensorsWrittenBy(Operation *op);

void registerQuantization(TenonDialect &dialect);

} // namespace tenon
