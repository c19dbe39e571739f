// The operators that ONNX Runtime's quantiser writes. Each is a float operator between a dequantise
// and a quantise.
#include "compiler/onnx/operators/Quantization.h"
#include "compiler/onnx/operators/Recurrent.h"

namespace tenon::onnx {
namespace {

/// What the float operator `name` gives for `operands`, with the attributes of `node`.
Results apply(StringRef name, const Node &node, std::vector<Tensor> operands) {
  return findOperator(name)->import(node.withOperands(std::move(operands)));
}

Operator unary(StringRef name, StringRef real) {
  return {name, [real](const Node &node) {
            return requantize(node, 3, apply(real, node, {realInput(node, 0)})[0]);
          }};
}

Operator pooling(StringRef name, StringRef real) {
  return {name, [real](const Node &node) {
            bool isLast = node.flag("channels_last");
            Tensor x = realInput(node, 0);
            Tensor y = apply(real, node, {isLast ? moveAxis(x, -1, 1) : x})[0];
            return requantize(node, 3, isLast ? moveAxis(y, 1, -1) : y);
          }};
}

Tensor qLinearAdd(const Node &node) {
  return requantize(node, 6, realInput(node, 0) + realInput(node, 3));
}

Tensor qLinearMul(const Node &node) {
  return requantize(node, 6, realInput(node, 0) * realInput(node, 3));
}

Tensor qLinearWhere(const Node &node) {
  return requantize(node, 7, where(node.input(0), realInput(node, 1), realInput(node, 4)), 1);
}

Tensor qLinearConcat(const Node &node) {
  size_t count = node.operands().size();
  require(count >= 5 && count % 3 == 2,
          "it needs a scale and a zero point, and then three inputs for each part, but has {0}",
          count);
  std::vector<Tensor> parts;
  for (size_t first = 2; first < count; first += 3)
    parts.push_back(realInput(node, first));
  return requantize(node, 0, concat(parts, node.integer("axis")), 2);
}

Tensor qLinearSoftmax(const Node &node) {
  Tensor x = realInput(node, 0);
  int64_t axis = x.axis(node.integer("axis", -1));
  // Before opset 13, Softmax took all the dimensions from its axis on as one.
  Tensor rows = node.integer("opset") < 13 ? merge(x, axis, x.rank()) : x;
  return requantize(node, 3, reshape(softmax(rows, axis), x.shape()));
}

Tensor qGemm(const Node &node) {
  bool transposesA = node.flag("transA"), transposesB = node.flag("transB");
  Tensor a = realInput(node, 0), b = realInput(node, 3, transposesB ? 0 : 1);
  Tensor y = matmul(transposesA ? swapLast(a) : a, transposesB ? swapLast(b) : b);
  if (Tensor bias = node.optional(6))
    y = plus(y, realBias(bias, node.input(1), node.input(4)));
  y = y * node.real("alpha", 1);
  return node.optional(7) ? requantize(node, 7, y) : y;
}

/// The scales broadcast against the result. They come in either order, as in the Mul that ONNX
/// Runtime's optimiser took them from.
Tensor matMulIntegerToFloat(const Node &node) {
  Tensor sums = matmul(dequantize(node.input(0), {{}, node.optional(4), -2}),
                       dequantize(node.input(1), {{}, node.optional(5)}));
  Tensor first = castTo(node.floatInput(2), DType::Float32);
  Tensor scale = first * castTo(node.floatInput(3), DType::Float32);
  return plus(precisionOf(node.input(2), castTo(sums, DType::Float32) * scale), node.optional(6));
}

Tensor dynamicQuantizeMatMul(const Node &node) {
  return plus(matmul(roundDynamically(node.floatInput(0)), realInput(node, 1)), node.optional(4));
}

/// Its weights are transposed, and have a scale for each direction or for each column too. The
/// whole input has one range, and the hidden state a new one at each step.
Results dynamicQuantizeLstm(const Node &node) {
  return lstmWith(node, [&](const Tensor &x, size_t weights, int64_t direction) {
    size_t scale = weights == inputWeights ? 8 : 10;
    Quantization how{pick(node.floatInput(scale), 0, direction),
                     pick(node.input(scale + 1), 0, direction)};
    return matmul(roundDynamically(x), dequantize(pick(node.input(weights), 0, direction), how));
  });
}

Results qAttention(const Node &node) {
  Tensor bias = node.floatInput(2);
  Tensor x = dequantize(node.input(0), {node.floatInput(3), node.optional(6)});
  Tensor weight = dequantize(node.input(1), {node.floatInput(4), node.optional(7)});
  return apply("com.microsoft.Attention", node,
               {precisionOf(bias, x), weight, bias, node.optional(5), node.optional(8)});
}

/// Its five tables come first, then the mask, their five scales and their five zero points.
Results qEmbedLayerNormalization(const Node &node) {
  constexpr size_t firstTable = 2, mask = 7, toScale = 6, toZero = 11;
  std::vector<Tensor> operands{node.input(0), node.optional(1)};
  for (size_t index = firstTable; index < mask; ++index) {
    Tensor table = node.optional(index);
    operands.push_back(
        table ? dequantize(table, {node.floatInput(index + toScale), node.optional(index + toZero)})
              : table);
  }
  operands.push_back(node.optional(mask));
  return apply("com.microsoft.EmbedLayerNormalization", node, operands);
}

} // namespace

std::vector<Operator> microsoftQuantizedOperators() {
  return {{"com.microsoft.DynamicQuantizeLSTM", dynamicQuantizeLstm},
          {"com.microsoft.DynamicQuantizeMatMul", dynamicQuantizeMatMul},
          {"com.microsoft.MatMulIntegerToFloat", matMulIntegerToFloat},
          {"com.microsoft.QAttention", qAttention, "", "As com.microsoft.Attention."},
          {"com.microsoft.QEmbedLayerNormalization", qEmbedLayerNormalization},
          {"com.microsoft.QGemm", qGemm},
          {"com.microsoft.QLinearAdd", qLinearAdd},
          pooling("com.microsoft.QLinearAveragePool", "AveragePool"),
          {"com.microsoft.QLinearConcat", qLinearConcat},
          pooling("com.microsoft.QLinearGlobalAveragePool", "GlobalAveragePool"),
          unary("com.microsoft.QLinearLeakyRelu", "LeakyRelu"),
          {"com.microsoft.QLinearMul", qLinearMul},
          unary("com.microsoft.QLinearSigmoid", "Sigmoid"),
          {"com.microsoft.QLinearSoftmax", qLinearSoftmax},
          {"com.microsoft.QLinearWhere", qLinearWhere}};
}

} // namespace tenon::onnx
