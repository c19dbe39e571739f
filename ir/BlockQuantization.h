// The ops of BlockQuantization.td.
#pragma once

#include "ir/Ops.h"
#include "ir/weights/BlockPacking.h"

#define GET_OP_CLASSES
#include "ir/BlockQuantization.h.inc"

namespace tenon {

BlockPacking packingOf(BlockMatmulOp matmul);

/// A product of `input` with the first `columns` of `weight`, with no prologue or epilogue.
BlockMatmulOp createBlockMatmul(OpBuilder &builder, Location location, Value input, Value weight,
                                const BlockPacking &packing, Extent columns, bool int8Activations);

/// Activations that are rounded to int8 become at most this.
inline constexpr int largestActivation = 127;

/// A group of smaller activations is scaled as if this were among them, so that the reciprocal of
/// its scale is finite.
inline constexpr float leastGroupMagnitude = 0x1p-116;

void registerBlockQuantization(TenonDialect &dialect);

} // namespace tenon
