// ONNX's own quantised operators.
#include "compiler/onnx/operators/Quantization.h"

#include "compiler/onnx/operators/Windows.h"

namespace tenon::onnx {
namespace {

Quantization linearQuantizationOf(const Node &node, const Tensor &scale) {
  int64_t block = node.integer("block_size", 0) == 0 ? 0 : node.size("block_size");
  return {scale, node.optional(2), node.integer("axis", 1), block};
}

Tensor quantizeLinear(const Node &node) {
  node.ignore({"saturate"}); // which is for float8
  Quantization how = linearQuantizationOf(node, node.input(1));
  int64_t named = node.integer("output_dtype", 0), precision = node.integer("precision", 0);
  DType type = how.zero ? how.zero.type : named ? dtypeOf(named) : DType::UInt8;
  return quantize(node.input(0), how, type, precision ? dtypeOf(precision) : how.scale.type);
}

Tensor dequantizeLinear(const Node &node) {
  Tensor y = dequantize(node.integerInput(0), linearQuantizationOf(node, node.floatInput(1)));
  int64_t named = node.integer("output_dtype", 0);
  y.type = named ? dtypeOf(named) : node.input(1).type;
  require(y.type == DType::Float32 || isHalf(y.type), "it cannot give {0}", nameOf(y.type));
  return y;
}

Results dynamicQuantizeLinear(const Node &node) {
  auto [integers, how] = quantizeDynamically(node.floatInput(0));
  return {integers, how.scale, how.zero};
}

/// The node's input `index` less its zero point, which comes two after it.
Tensor centeredInput(const Node &node, size_t index, int64_t axis) {
  return dequantize(node.input(index), {{}, node.optional(index + 2), axis});
}

Tensor matMulInteger(const Node &node) {
  return matmul(centeredInput(node, 0, -2), centeredInput(node, 1, -1));
}

Tensor convInteger(const Node &node) {
  return convolve(node, centeredInput(node, 0, 1), centeredInput(node, 1, 0));
}

Tensor qLinearMatMul(const Node &node) {
  return requantize(node, 6, matmul(realInput(node, 0, -2), realInput(node, 3, -1)));
}

Tensor qLinearConv(const Node &node) {
  Tensor y = convolve(node, realInput(node, 0, 1), realInput(node, 3, 0));
  if (Tensor bias = node.optional(8))
    y = plusPerChannel(y, realBias(bias, node.input(1), node.input(4)));
  return requantize(node, 6, y);
}

} // namespace

Tensor realInput(const Node &node, size_t first, int64_t axis) {
  return dequantize(node.input(first),
                    {node.floatInput(first + 1), node.optional(first + 2), axis});
}

Tensor requantize(const Node &node, size_t scale, const Tensor &real, size_t typed) {
  Tensor zero = node.optional(scale + 1);
  return quantize(real, {node.floatInput(scale), zero}, (zero ? zero : node.input(typed)).type);
}

Tensor realBias(const Tensor &bias, const Tensor &inputScale, const Tensor &weightScale) {
  Tensor scale = flatten(castTo(inputScale, DType::Float32) * castTo(weightScale, DType::Float32));
  return dequantize(broadcast(bias, commonShape(*bias.graph, bias.shape(), scale.shape())),
                    {scale});
}

Family quantizationOperators() {
  StringRef blockedNote =
      "A weight with blocked scales is stored as floats, but for a MatMul, Gemm or Gather.";
  Family family{"Quantisation",
                {{"ConvInteger", convInteger},
                 {"DequantizeLinear", dequantizeLinear, "", blockedNote},
                 {"DynamicQuantizeLinear", dynamicQuantizeLinear},
                 {"MatMulInteger", matMulInteger},
                 {"QLinearConv", qLinearConv},
                 {"QLinearMatMul", qLinearMatMul},
                 {"QuantizeLinear", quantizeLinear},
                 {"com.microsoft.DequantizeLinear", dequantizeLinear},
                 {"com.microsoft.QuantizeLinear", quantizeLinear}}};
  llvm::append_range(family.operators, microsoftQuantizedOperators());
  llvm::append_range(family.operators, blockQuantizedOperators());
  return family;
}

} // namespace tenon::onnx
