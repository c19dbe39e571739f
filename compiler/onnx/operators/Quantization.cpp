#include "compiler/onnx/operators/Quantization.h"

#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/operators/Windows.h"
#include "ir/Exactness.h"
#include "ir/Layout.h"

namespace tenon::onnx {
namespace {

/// A scale or a zero point, as float32 of the rank of `x`. A vector lies along `axis`; with a
/// `block`, each element covers that many along it.
Tensor broadcastParameter(const Tensor &parameter, const Tensor &x, int64_t axis,
                          int64_t block = 0) {
  Tensor real = castTo(parameter, DType::Float32);
  if (real.count() == 1)
    return reshape(real, Shape(x.rank(), 1));
  if (block > 0)
    real = slice(repeat(real, axis, block), axis, 0, x.extent(axis));
  real = real.rank() == 1 ? along(real, axis, x.rank()) : real;
  checkRank(real, x.rank(), "a scale or a zero point");
  if (ArrayRef(commonShape(*x.graph, real.shape(), x.shape())) != x.shape())
    refuse("a scale or a zero point of shape {0} does not fit shape {1}",
           toString(parameter.shape()), toString(x.shape()));
  return real;
}

/// `x` less its `zero` point, which may be absent, as float32.
Tensor lessZeroPoint(const Tensor &x, const Tensor &zero, int64_t axis, int64_t block = 0) {
  Tensor real = castTo(x, DType::Float32);
  return zero ? real - broadcastParameter(zero, x, axis, block) : real;
}

int64_t blockOf(const Node &node) {
  return node.integer("block_size", 0) == 0 ? 0 : node.size("block_size");
}

/// `x` is already divided by the scale.
Tensor quantize(const Tensor &x, const Tensor &zero, DType type) {
  require(!isFloat(type) && bitsOf(type) <= 32, "it cannot quantise to {0}", nameOf(type));
  Tensor whole = map(x, roundEven);
  return saturate(zero ? whole + zero : whole, type);
}

Tensor quantizeLinear(const Node &node) {
  Tensor x = castTo(node.input(0), DType::Float32), scale = node.input(1), zero = node.optional(2);
  int64_t axis = node.integer("axis", 1), named = node.integer("output_dtype", 0);
  DType type = zero ? zero.type : named ? dtypeOf(named) : DType::UInt8;
  int64_t precision = node.integer("precision", 0);
  Tensor ratio = x / broadcastParameter(scale, x, axis, blockOf(node));
  if (DType divided = precision ? dtypeOf(precision) : scale.type; isHalf(divided))
    ratio = castTo(ratio, divided);
  return quantize(ratio, zero ? broadcastParameter(zero, x, axis, blockOf(node)) : zero, type);
}

Tensor dequantizeLinear(const Node &node) {
  Tensor x = node.integerInput(0), zero = node.optional(2);
  int64_t axis = node.integer("axis", 1), named = node.integer("output_dtype", 0);
  Tensor quantized = lessZeroPoint(x, zero, axis, blockOf(node));
  Tensor scale = broadcastParameter(node.floatInput(1), x, axis, blockOf(node)),
         y = quantized * scale;
  y.type = named ? dtypeOf(named) : node.input(1).type;
  require(y.type == DType::Float32 || isHalf(y.type), "it cannot give {0}", nameOf(y.type));
  if (isKnown(y) && y.count() > 0)
    std::tie(y.quantized, y.scale) = std::pair(quantized.value, scale.value);
  return y;
}

/// The uint8 tensor, its scale and its zero point.
Results quantizeDynamically(const Tensor &given) {
  Tensor x = castTo(given, DType::Float32);
  auto extreme = [&](Combiner combiner) {
    // Along the rows first, which keeps the layout of `x` and can be shared between threads.
    Tensor rows = x.rank() > 1 ? reduce(combiner, x, -1) : x;
    return map(reshape(reduce(combiner, flatten(rows), 0), {}),
               [&](Expr it) { return combine(combiner, it, it.like(0)); });
  };
  Tensor low = extreme(Combiner::Min);
  Tensor scale = map(extreme(Combiner::Max), low, [](Expr high, Expr least) {
    return select(equal(high, least), high.like(1), (high - least) / 255);
  });
  Tensor zero = quantize(low * -1 / scale, {}, DType::UInt8);
  return {quantize(x / scale, castTo(zero, DType::Float32), DType::UInt8), scale, zero};
}

Results dynamicQuantizeLinear(const Node &node) { return quantizeDynamically(node.floatInput(0)); }

/// The int32 result of `product`, which sums `depth` products of quantised values less their zero
/// point. A cast of it to float takes the float32 sums, whose rounding is that of the cast.
Tensor integerProduct(const Tensor &a, const Tensor &b, Extent depth,
                      function_ref<Tensor(const Tensor &, const Tensor &)> product) {
  Tensor rounded = product(a, b);
  if (Operation *op = rootOf(rounded.value).getDefiningOp(); isa<MatmulOp, ConvOp>(op))
    markExact(op);
  bool fitsFloat32 = depth * 255 * 255 <= 1 << 24;
  Tensor exact =
      fitsFloat32 ? rounded : product(castTo(a, DType::Float64), castTo(b, DType::Float64));
  Tensor result = castTo(castTo(exact, DType::Int64), DType::Int32);
  result.quantized = rounded.value;
  return result;
}

Tensor matMulInteger(const Node &node) {
  if (Tensor x = node.input(0), w = node.input(1);
      w.type == DType::Int8 && w.rank() == 2 && x.rank() == 2 && !node.optional(2) &&
      !node.optional(3) && bitsOf(x.type) == 8 && x.extent(1) == w.extent(0)) {
    auto product = node.graph().ops().matmul(x.value, w.value).getDefiningOp<MatmulOp>();
    product.setUnsignedInput(isUnsigned(x.type));
    return {x.graph, product, DType::Int32};
  }
  Tensor a = lessZeroPoint(node.input(0), node.optional(2), -2);
  return integerProduct(a, lessZeroPoint(node.input(1), node.optional(3), -1), a.extent(-1),
                        matmul);
}

Tensor convInteger(const Node &node) {
  if (Tensor x = node.input(0), w = node.input(1);
      w.type == DType::Int8 && !node.optional(2) && !node.optional(3) && bitsOf(x.type) == 8) {
    Tensor sums = convolve(node, castTo(x, DType::Float32), castTo(w, DType::Float32));
    if (auto conv = sums.value.getDefiningOp<ConvOp>()) {
      conv->setOperands({x.value, w.value});
      conv.setUnsignedInput(isUnsigned(x.type));
      sums.value.setType(tensorOf(sums.shape(), node.graph().builder.getI32Type()));
      return {x.graph, conv, DType::Int32};
    }
  }
  Tensor weight = lessZeroPoint(node.input(1), node.optional(3), 0);
  return integerProduct(lessZeroPoint(node.input(0), node.optional(2), 1), weight,
                        merge(weight, 1, weight.rank()).extent(1),
                        [&](const Tensor &a, const Tensor &b) { return convolve(node, a, b); });
}

/// Quantises `values` times `scale` with the node's inputs `first` (scale) and after (zero).
Tensor requantize(const Node &node, size_t first, const Tensor &values, const Tensor &scale) {
  Tensor zero = node.optional(first + 1);
  return quantize(values * (scale / broadcastParameter(node.input(first), values, -1)),
                  zero ? broadcastParameter(zero, values, -1) : zero,
                  zero ? zero.type : node.input(0).type);
}

Tensor qLinearMatMul(const Node &node) {
  Tensor sums = matmul(lessZeroPoint(node.input(0), node.optional(2), -2),
                       lessZeroPoint(node.input(3), node.optional(5), -1));
  return requantize(node, 6, sums,
                    broadcastParameter(node.input(1), sums, -2) *
                        broadcastParameter(node.input(4), sums, -1));
}

Tensor qLinearConv(const Node &node) {
  Tensor sums = convolve(node, lessZeroPoint(node.input(0), node.optional(2), 1),
                         lessZeroPoint(node.input(3), node.optional(5), 0));
  if (Tensor bias = node.optional(8))
    sums = plusPerChannel(sums, castTo(bias, DType::Float32));
  return requantize(node, 6, sums,
                    broadcastParameter(node.input(1), sums, 1) *
                        broadcastParameter(node.input(4), sums, 1));
}

/// The real values of the node's input `first`, whose scale and zero point follow it.
Tensor realInput(const Node &node, size_t first) {
  Tensor quantized = lessZeroPoint(node.input(first), node.optional(first + 2), -1);
  return quantized * broadcastParameter(node.input(first + 1), quantized, -1);
}

Tensor requantize(const Node &node, size_t first, const Tensor &real) {
  return requantize(node, first, real, fill(node.graph(), DType::Float32, {}, 1));
}

Tensor qLinearAdd(const Node &node) {
  return requantize(node, 6, realInput(node, 0) + realInput(node, 3));
}
Tensor qLinearMul(const Node &node) {
  return requantize(node, 6, realInput(node, 0) * realInput(node, 3));
}
Tensor qLinearSigmoid(const Node &node) {
  return requantize(node, 3, map(realInput(node, 0), sigmoid));
}

Tensor qLinearGlobalAveragePool(const Node &node) {
  Tensor x = realInput(node, 0);
  int64_t first = node.flag("channels_last") ? 1 : 2;
  return requantize(node, 3, mean(x, axesBetween(first, first + std::ssize(spatialOf(x)))));
}

Tensor qGemm(const Node &node) {
  auto operand = [&](size_t first, StringRef transposed) {
    Tensor x = node.input(first);
    return lessZeroPoint(node.flag(transposed) ? swapLast(x) : x, node.optional(first + 2), -1);
  };
  Tensor sums = matmul(operand(0, "transA"), operand(3, "transB"));
  if (Tensor bias = node.optional(6))
    sums = plus(sums, castTo(bias, DType::Float32));
  Tensor scale = broadcastParameter(node.input(1), sums, -1) *
                 broadcastParameter(node.input(4), sums, -1) * node.real("alpha", 1);
  return node.optional(7) ? requantize(node, 7, sums, scale) : sums * scale;
}

Tensor matMulIntegerToFloat(const Node &node) {
  Tensor y = realProduct({node.input(0), node.input(2), node.optional(4)},
                         {node.input(1), node.input(3), node.optional(5)});
  return plus(precisionOf(node.floatInput(2), y), node.optional(6));
}

Tensor dynamicQuantizeMatMul(const Node &node) {
  Results a = quantizeDynamically(node.floatInput(0));
  return plus(realProduct({a[0], a[1], a[2]}, {node.input(1), node.input(2), node.optional(3)}),
              node.optional(4));
}

} // namespace

Tensor realProduct(const Quantized &a, const Quantized &b) {
  Tensor sums =
      matmul(lessZeroPoint(a.integers, a.zero, -2), lessZeroPoint(b.integers, b.zero, -1));
  return sums * (broadcastParameter(a.scale, sums, -2) * broadcastParameter(b.scale, sums, -1));
}

Family quantizationOperators() {
  return {"Quantisation",
          {{"ConvInteger", convInteger},
           {"DequantizeLinear", dequantizeLinear, "",
            "A weight with blocked scales is stored as floats."},
           {"DynamicQuantizeLinear", dynamicQuantizeLinear},
           {"MatMulInteger", matMulInteger},
           {"QLinearConv", qLinearConv},
           {"QLinearMatMul", qLinearMatMul},
           {"QuantizeLinear", quantizeLinear},
           {"com.microsoft.DequantizeLinear", dequantizeLinear},
           {"com.microsoft.DynamicQuantizeMatMul", dynamicQuantizeMatMul},
           {"com.microsoft.MatMulIntegerToFloat", matMulIntegerToFloat},
           {"com.microsoft.QGemm", qGemm},
           {"com.microsoft.QLinearAdd", qLinearAdd},
           {"com.microsoft.QLinearGlobalAveragePool", qLinearGlobalAveragePool},
           {"com.microsoft.QLinearMul", qLinearMul},
           {"com.microsoft.QLinearSigmoid", qLinearSigmoid},
           {"com.microsoft.QuantizeLinear", quantizeLinear}}};
}

} // namespace tenon::onnx
