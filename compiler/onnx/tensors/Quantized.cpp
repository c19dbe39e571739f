#include "compiler/onnx/tensors/Quantized.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"
#include "ir/BlockQuantization.h"
#include "ir/Quantization.h"

namespace tenon::onnx {
namespace {

/// A scale or a zero point with the rank of `x`, and each extent that of `x` or 1.
Tensor aligned(Tensor parameter, const Tensor &x, const Quantization &how) {
  if (parameter.count() == 1)
    return reshape(parameter, Shape(x.rank(), 1));
  std::string given = toString(parameter.shape());
  if (how.block > 0)
    parameter = slice(repeat(parameter, how.axis, how.block), how.axis, 0, x.extent(how.axis));
  if (parameter.rank() == 1)
    parameter = along(parameter, how.axis, x.rank());
  checkRank(parameter, x.rank(), "a scale or a zero point");
  Shape shape(parameter.shape());
  for (auto [own, whole] : llvm::zip(shape, x.shape())) {
    if (own == 1)
      continue;
    if (own.isFixed()) // an open one may turn out to be 1
      require(*x.graph, isEqual(own, whole),
              "a scale or a zero point of shape {0} does not fit shape {1}", given, x.shape());
    own = whole;
  }
  return broadcast(parameter, shape);
}

Tensor scaleOf(const Tensor &x, const Quantization &how) {
  Tensor scale = how.scale;
  // The passes read float32 constants, and the folder leaves half floats as they are.
  if (isHalf(scale.type) && scale.rank() <= 1 && isKnown(scale))
    scale = constant(*x.graph, DType::Float32, knownReals(scale));
  return aligned(castTo(scale, DType::Float32), x, how);
}

Tensor zeroOf(const Tensor &x, const Quantization &how) {
  return aligned(how.zero ? castTo(how.zero, DType::Int32) : fill(*x.graph, DType::Int32, {}, 0), x,
                 how);
}

/// [..., 2]: the least and the greatest of 0 and the elements along the last dimension.
Tensor rangeOfRows(const Tensor &given) {
  Tensor x = given.rank() == 0 ? flatten(given) : given;
  auto result = withShape(x.value, withExtent(x, -1, 2));
  return x.with(RangeOp::create(x.graph->builder, x.graph->location, result, x.value));
}

/// Whether `integers` are a weight of up to 8 bits with a scale, and any zero point, for each
/// block.
bool isMatrixInBlocks(const Tensor &integers, const Quantization &how) {
  if (how.block == 0 || !how.scale || integers.rank() != 2 || integers.type == DType::Bool ||
      bitsOf(integers.type) > 8 || !isKnown(integers) || !isFixed(integers.shape()))
    return false;
  Shape blocks = withExtent(integers, how.axis, ceilDiv(integers.extent(how.axis), how.block));
  return how.scale.shape().equals(blocks) && (!how.zero || how.zero.shape().equals(blocks));
}

Tensor dequantizeMatrixInBlocks(const Tensor &integers, const Quantization &how) {
  auto alongRows = [&](const Tensor &x) { return x ? moveAxis(x, how.axis, 1) : x; };
  return alongRows(dequantizeBlocks({alongRows(integers), alongRows(how.scale), alongRows(how.zero),
                                     integers.extent(how.axis).fixed(), how.block}));
}

} // namespace

Tensor dequantizeBlocks(const BlockQuantized &matrix) {
  Graph &graph = *matrix.codes.graph;
  DType given = matrix.codes.type;
  Tensor scales = castTo(matrix.scales, DType::Float32);
  Tensor zeros = matrix.zeros ? castTo(matrix.zeros, DType::Float32)
                              : fill(graph, DType::Float32, scales.shape(), 0);
  bool isPacked = matrix.packedBits > 0;
  auto result = withShape(scales.value, {scales.extent(0), matrix.depth});
  return scales.with(BlockDequantizeOp::create(
      graph.builder, graph.location, result, matrix.codes.value, scales.value, zeros.value,
      isPacked ? matrix.packedBits : bitsOf(given), matrix.block, isPacked, !isUnsigned(given),
      matrix.allowsInt8Activations));
}

Tensor dequantize(const Tensor &integers, const Quantization &how) {
  DType given = integers.type, type = how.scale ? DType::Float32 : DType::Int32;
  require(!isFloat(given) && (bitsOf(given) <= 16 || given == DType::Int32),
          "it cannot dequantise {0}", nameOf(given));
  Graph &graph = *integers.graph;
  if (integers.count() == 0)
    return fill(graph, type, integers.shape(), 0);
  if (isMatrixInBlocks(integers, how))
    return dequantizeMatrixInBlocks(integers, how);
  Value scale = how.scale ? scaleOf(integers, how).value : nullptr;
  Value zero = zeroOf(integers, how).value;
  auto result = tensorOf(integers.shape(), computedElement(graph.builder, type));
  return {&graph,
          DequantizeOp::create(graph.builder, graph.location, result, integers.value, scale, zero,
                               isUnsigned(given)),
          type};
}

Tensor quantize(const Tensor &x, const Quantization &how, DType type, DType precision) {
  require(!isFloat(type) && type != DType::Bool && bitsOf(type) <= 32, "it cannot quantise to {0}",
          nameOf(type));
  Graph &graph = *x.graph;
  if (x.count() == 0)
    return fill(graph, type, x.shape(), 0);
  Tensor real = castTo(x, DType::Float32), scale = scaleOf(x, how), zero = zeroOf(x, how);
  if (isHalf(precision)) {
    real = castTo(real / scale, precision);
    scale = fill(graph, DType::Float32, Shape(x.rank(), 1), 1);
  }
  if (bitsOf(type) == 32) // too wide for `tenon.quantize`, which rounds within a float32
    return saturate(map(real / scale, roundEven) + castTo(zero, DType::Float32), type);
  int32_t count = 1 << bitsOf(type), low = isUnsigned(type) ? 0 : -count / 2;
  auto result = tensorOf(x.shape(), computedElement(graph.builder, type));
  return {&graph,
          QuantizeOp::create(graph.builder, graph.location, result, real.value, scale.value,
                             zero.value, low, low + count - 1),
          type};
}

DynamicallyQuantized quantizeDynamically(const Tensor &given) {
  Tensor x = castTo(given, DType::Float32);
  // Along the rows first, which keeps the layout of `x` and can be shared between threads.
  Tensor range =
      x.count() == 0 ? fill(*x.graph, x.type, {2}, 0) : rangeOfRows(flatten(rangeOfRows(x)));
  Tensor low = pick(range, 0, 0);
  Tensor scale = map(pick(range, 0, 1), low, [](Expr high, Expr least) {
    return select(equal(high, least), high.like(1), (high - least) / 255);
  });
  Quantization how{scale, quantize(low * -1, {scale}, DType::UInt8)};
  return {quantize(x, how, DType::UInt8), how};
}

Tensor roundDynamically(const Tensor &x) {
  auto [integers, how] = quantizeDynamically(x);
  return dequantize(integers, how);
}

} // namespace tenon::onnx
