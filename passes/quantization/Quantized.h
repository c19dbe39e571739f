// A tensor seen as the narrow elements that it is dequantised from.
#pragma once

#include "ir/Quantization.h"
#include "ir/builders/GraphBuilder.h"

namespace tenon {

/// The operands of a `tenon.dequantize`.
struct Quantized {
  Value elements, scale, zero;
  bool isUnsigned = false;

  static Quantized of(DequantizeOp op);

  /// If `value` is a view of a `tenon.dequantize`, builds the same view of that op's operands.
  static std::optional<Quantized> behind(const GraphBuilder &graph, Value value);

  bool hasBytes() const { return elementOf(elements).isInteger(8); }

  /// Whether the scale and the zero point stay the same along `dimension`, or along all.
  bool isUniformAlong(int64_t dimension) const;
  bool isPerTensor() const;

  /// Whether the elements, the scale and the zero point are all constants.
  bool isConstant() const;

  DequantizeOp dequantize(const GraphBuilder &graph) const;
};

/// A map over scales and zero points, whose extents of 1 broadcast. If they are constants, so is
/// the result.
Value mapParameters(const GraphBuilder &graph, ValueRange parameters,
                    function_ref<Expr(ArrayRef<Expr>)> formula);

/// A constant that equals `value`, which must depend only on constants of fixed shapes.
Value evaluateToConstant(const GraphBuilder &graph, Value value);

} // namespace tenon
