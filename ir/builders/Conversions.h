// The arithmetic of `tenon.quantize` and `tenon.dequantize`, in ops that every target has.
#pragma once

#include "ir/Quantization.h"
#include "ir/builders/GraphBuilder.h"

namespace tenon {

/// The f32 that the i16 `bits` of an f16 or a bf16 stand for, and the nearest one's bits.
Expr widenHalf(Expr bits, Type half);
Expr narrowToHalf(Expr x, Type half);

/// An integer of up to 32 bits as an i32.
Expr widenInteger(Expr x, bool isUnsigned);

/// The map that computes the result of `op`.
Value plainQuantize(const GraphBuilder &graph, QuantizeOp op);
Value plainDequantize(const GraphBuilder &graph, DequantizeOp op);

} // namespace tenon
