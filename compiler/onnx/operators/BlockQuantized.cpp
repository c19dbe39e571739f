// ONNX Runtime's operators on block-quantised weights. Each is a float operator on the floats that
// the weight stands for. Where the codes are evenly spaced, passes/blocks/ has it read them.
#include "compiler/onnx/operators/Quantization.h"

namespace tenon::onnx {
namespace {

int64_t codeBitsOf(const Node &node) {
  int64_t bits = node.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8, but is {0}", bits);
  return bits;
}

/// `x` as a matrix, whatever shape the file gives its elements.
Tensor asMatrix(const Tensor &x, int64_t rows, int64_t columns, StringRef role) {
  require(x.count() % rows == 0 && x.count() / rows == columns,
          "{0} must have {1} by {2} elements, but the shape is {3}", role, rows, columns,
          toString(x.shape()));
  return reshape(x, {rows, columns});
}

/// The first `count` numbers of `bits` in each row of `bytes`. They are bytes too: with a wider
/// type, those of a large weight would outgrow what the constant folder allows.
Tensor unpackRows(const Tensor &bytes, int64_t bits, Extent count) {
  int64_t perByte = 8 / bits;
  Shape shape{bytes.extent(0), count};
  return generate(*bytes.graph, DType::UInt8, shape, {}, bytes, [&](const Body &body) {
    Expr position = body.index(1);
    Expr byte = convert(body.read(body.tables[0], {body.index(0), position / perByte}),
                        DType::UInt8, DType::Int64);
    Expr number = (byte >> position % perByte * bits) & ((1 << bits) - 1);
    return convert(number, DType::Int64, DType::UInt8);
  });
}

/// The zero points of packed codes, in the shape of their `scales`.
Tensor zerosOfPacked(const Tensor &given, const Tensor &scales, int64_t bits) {
  if (!given)
    return fill(*scales.graph, DType::Float32, scales.shape(), 1 << (bits - 1));
  int64_t rows = scales.extent(0).fixed(), blocks = scales.extent(1).fixed();
  if (isFloat(given.type))
    return asMatrix(given, rows, blocks, "the zero points");
  require(given.type == DType::UInt8, "the zero points must be uint8 or floats, but are {0}",
          nameOf(given.type));
  return unpackRows(asMatrix(given, rows, ceilDiv(blocks * bits, 8), "the packed zero points"),
                    bits, blocks);
}

/// Whether `groups` gives each row of the weight the block that it would have in any case.
bool isInOrder(const Tensor &groups, int64_t block) {
  return isKnown(groups) && llvm::all_of(llvm::enumerate(knownIntegers(groups)), [&](auto it) {
           return it.value() == static_cast<int64_t>(it.index()) / block;
         });
}

/// [N, K].
Tensor weightOfMatMul(const Node &node) {
  int64_t depth = node.size("K"), columns = node.size("N"), block = node.size("block_size");
  int64_t bits = codeBitsOf(node), blocks = ceilDiv(depth, block);
  bool allowsInt8 = node.integer("accuracy_level", 0) == 4;
  require(block >= 16 && llvm::isPowerOf2_64(block),
          "block_size must be a power of 2 from 16 on, but is {0}", block);
  require(!node.flag("weight_prepacked"), "its weight is packed for CUDA (weight_prepacked)");
  require(!node.optional(4) || isInOrder(node.input(4), block),
          "its rows are reordered among the blocks (g_idx), which is not supported");
  Tensor codes = node.input(1);
  require(codes.type == DType::UInt8, "B must be uint8, but is {0}", nameOf(codes.type));
  if (codes.count() == 0) // stands for a projection that is left out
    return {};
  Tensor scales = asMatrix(node.floatInput(2), columns, blocks, "the scales");
  return dequantizeBlocks({.codes = asMatrix(codes, columns, blocks * block * bits / 8, "B"),
                           .scales = scales,
                           .zeros = zerosOfPacked(node.optional(3), scales, bits),
                           .depth = depth,
                           .block = block,
                           .packedBits = bits,
                           .allowsInt8Activations = allowsInt8});
}

Tensor matMulNBits(const Node &node) {
  Tensor a = node.floatInput(0), weight = weightOfMatMul(node), bias = node.optional(5);
  require(a.type != DType::Float64 && a.rank() > 0, "A must be a vector or more of float32 or "
                                                    "half floats");
  Tensor y = weight ? matmul(a, swapLast(precisionOf(a, weight)))
                    : fill(node.graph(), a.type, withExtent(a, -1, node.size("N")), 0);
  return plus(y, bias ? conform(bias, {y.extent(-1)}, "the bias") : bias);
}

/// What the codes of bitsandbytes' FP4 and NF4 stand for, in a block whose largest magnitude is 1.
constexpr double bnb4Levels[2][16] = {{0, 1. / 192, 2. / 3, 1, 1. / 3, 0.5, 1. / 6, 0.25, 0,
                                       -1. / 192, -2. / 3, -1, -1. / 3, -0.5, -1. / 6, -0.25},
                                      {-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138,
                                       -0.18477343, -0.091050036, 0, 0.0795803, 0.1609302,
                                       0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1}};

/// [N, K], in float32. Its blocks run on from row to row, and a byte's high bits come first.
Tensor weightOfBnb4(const Node &node) {
  int64_t depth = node.size("K"), columns = node.size("N"), block = node.size("block_size");
  int64_t kind = node.integer("quant_type"), count = columns * depth;
  require(kind == 0 || kind == 1, "quant_type must be 0 (FP4) or 1 (NF4), but is {0}", kind);
  Tensor codes = conform(flatten(node.input(1)), {ceilDiv(count, 2)}, "B");
  require(codes.type == DType::UInt8, "B must be uint8, but is {0}", nameOf(codes.type));
  Tensor scales = conform(flatten(node.floatInput(2)), {ceilDiv(count, block)}, "absmax");
  Tensor tables[] = {codes, constant(node.graph(), DType::Float32, bnb4Levels[kind]),
                     castTo(scales, DType::Float32)};
  Shape shape{columns, depth};
  return generate(node.graph(), DType::Float32, shape, {}, tables, [&](const Body &body) {
    Expr first = body.index(0) * depth, position = first + body.index(1);
    Expr byte = convert(body.read(body.tables[0], position / 2), DType::UInt8, DType::Int64);
    Expr level = body.read(body.tables[1], (byte >> (position + 1) % 2 * 4) & 15);
    return level * body.read(body.tables[2], position / block);
  });
}

Tensor matMulBnb4(const Node &node) {
  node.ignore({"training_mode"});
  Tensor a = node.floatInput(0), weight = precisionOf(a, weightOfBnb4(node));
  return matmul(a, node.flag("transB", true) ? swapLast(weight) : weight);
}

/// All that `data` stands for, in float32.
Tensor tableOfGather(const Node &node) {
  Tensor data = node.integerInput(0), scales = node.floatInput(2), zeros = node.optional(3);
  int64_t axis = data.axis(node.integer("quantize_axis", 1)), bits = codeBitsOf(node);
  int64_t block = node.size("block_size", 128);
  bool isPacked = data.type == DType::UInt8;
  require(isPacked || bitsOf(data.type) == 4, "the data must be int4, uint4 or uint8, but is {0}",
          nameOf(data.type));
  require(!isPacked || bits == 8 || axis == data.rank() - 1,
          "uint8 data of {0} bits must be quantised along its last axis", bits);
  require(isFixed(data.shape()) && data.count() != 0,
          "the data must have a fixed shape, not empty");
  int64_t depth = data.extent(axis).fixed() * (isPacked ? 8 / bits : 1);
  Shape blocks = withExtent(data, axis, ceilDiv(depth, block));

  auto asRows = [&](const Tensor &x) {
    checkRank(x, data.rank(), "a scale or a zero point");
    return merge(moveAxis(x, axis, -1), 0, x.rank() - 1);
  };
  scales = asRows(conform(scales, blocks, "the scales"));
  if (isPacked)
    zeros = zerosOfPacked(zeros ? asRows(zeros) : zeros, scales, bits);
  else if (zeros)
    zeros = asRows(conform(zeros, blocks, "the zero points"));
  Tensor rows = dequantizeBlocks({asRows(data), scales, zeros, depth, block, isPacked ? bits : 0});
  return moveAxis(reshape(rows, withExtent(moveAxis(data, axis, -1), -1, depth)), -1, axis);
}

Tensor gatherBlockQuantized(const Node &node) {
  Tensor table = precisionOf(node.floatInput(2), tableOfGather(node));
  int64_t axis = node.integer("gather_axis", 0);
  return gather(table, checkIndices(node.input(1), table.extent(axis)), axis);
}

} // namespace

std::vector<Operator> blockQuantizedOperators() {
  return {{"com.microsoft.GatherBlockQuantized", gatherBlockQuantized, "",
           "Integer data only. An index out of range fails the run."},
          {"com.microsoft.MatMulBnb4", matMulBnb4, "", "The weight is stored as floats."},
          {"com.microsoft.MatMulNBits", matMulNBits, "g_idx",
           "No reordering by g_idx, and no weight_prepacked. Codes of 2 bits are stored in 4."}};
}

} // namespace tenon::onnx
