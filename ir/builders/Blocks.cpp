#include "ir/builders/Blocks.h"

#include "ir/builders/Conversions.h"
#include "ir/builders/Elementary.h"

namespace arith = mlir::arith;

namespace tenon {
namespace {

Expr asInt32(Expr index) { return index.to<arith::TruncIOp>(index.builder().getI32Type()); }
Expr toSingle(Expr whole) { return whole.to<arith::SIToFPOp>(whole.builder().getF32Type()); }

/// Field number `position` of `word`, unsigned.
Expr fieldOf(Expr word, Expr position, int64_t bits) {
  return (word >> position * bits) & ((1 << bits) - 1);
}

/// `join` of all that `term` gives below `count`, in order, from a float32 0.
Expr foldOver(const Body &body, int64_t count, Combiner join, function_ref<Expr(Expr)> term) {
  Expr zero = Expr::constant(body.builder, body.location, body.builder.getF32Type(), 0);
  return body.loop(body.integer(0), body.integer(count), zero,
                   [&](Expr index, ArrayRef<Expr> carried) {
                     return SmallVector<Expr>{combine(join, carried[0], term(index))};
                   })[0];
}

/// `x` [M, K] with zeros after each row, up to `depth`.
Value padded(const GraphBuilder &graph, Value x, int64_t depth) {
  Extent given = shapeOf(x)[1];
  if (given == depth)
    return x;
  return graph.map({shapeOf(x)[0], depth}, {}, x, [&](const Body &body) {
    Expr k = body.index(1);
    Expr element = body.read(body.tables[0], {body.index(0), minimum(k, given - 1)});
    return select(k < given, element, element.like(0));
  });
}

/// The floats that `x` [M, K] stands for once each `group` of it is rounded to int8.
Value roundedInGroups(const GraphBuilder &graph, Value x, int64_t group) {
  Shape groups{shapeOf(x)[0], shapeOf(x)[1] / group};
  Value largest = graph.map(groups, {}, x, [&](const Body &body) {
    Expr magnitude = foldOver(body, group, Combiner::Max, [&](Expr i) {
      return elementary::abs(body.read(body.tables[0], {body.index(0), body.index(1) * group + i}));
    });
    return maximum(magnitude, leastGroupMagnitude);
  });
  return graph.map(shapeOf(x), x, largest, [&](const Body &body) {
    Expr magnitude = body.read(body.tables[0], {body.index(0), body.index(1) / group});
    return elementary::roundEven(body.inputs[0] * (largestActivation / magnitude)) *
           (magnitude / largestActivation);
  });
}

} // namespace

PackedBlock::PackedBlock(const Body &body, Value table, const BlockPacking &packing, Expr column,
                         Expr block)
    : body_(body), table_(table), packing_(packing), panel_(column / packing.width),
      lane_(column % packing.width), block_(block),
      scale_(parameter(packing.scalesAt(), packing.scaleType)),
      zero_(packing.zeroType ? parameter(packing.zerosAt(), packing.zeroType)
                             : scale_.like(packing.zero)) {}

Expr PackedBlock::read(Expr offset) const { return body_.read(table_, {panel_, block_, offset}); }

Expr PackedBlock::parameter(int64_t start, Type type) const {
  if (type.isF32())
    return read(lane_ + start).to<arith::BitcastOp>(type);
  int64_t bits = type.getIntOrFloatBitWidth(), perWord = 32 / bits;
  Expr word = read(lane_ / perWord + start);
  Expr field = fieldOf(word, asInt32(lane_ % perWord), bits);
  return type.isInteger() ? toSingle(field) : widenHalf(field, type);
}

Expr PackedBlock::word(Expr number) const { return read(number * packing_.width + lane_); }

Expr PackedBlock::weight(Expr word, Expr position) const {
  return (toSingle(fieldOf(word, position, packing_.bits)) - zero_) * scale_;
}

Expr readPacked(const Body &body, Value table, const BlockPacking &packing, Expr column, Expr k) {
  PackedBlock block(body, table, packing, column, k / packing.block);
  Expr word = block.word(k % packing.block / packing.codesPerWord());
  return block.weight(word, asInt32(k % packing.codesPerWord()));
}

Value plainBlockDequantize(const GraphBuilder &graph, BlockDequantizeOp op) {
  int64_t perByte = op.getPacked() ? 8 / op.getBits() : 1;
  return graph.map(shapeOf(op), {}, op.getOperands(), [&](const Body &body) {
    Expr row = body.index(0), k = body.index(1), block = k / op.getBlock();
    Expr code = widenInteger(body.read(body.tables[0], {row, k / perByte}), !op.getSignedCodes());
    if (perByte > 1)
      code = fieldOf(code, asInt32(k % perByte), op.getBits());
    Expr centered = toSingle(code) - body.read(body.tables[2], {row, block});
    return centered * body.read(body.tables[1], {row, block});
  });
}

Value plainBlockMatmul(const GraphBuilder &graph, BlockMatmulOp op, Value activations) {
  BlockPacking packing = packingOf(op);
  int64_t blocks = shapeOf(op.getWeight())[1].fixed(), perWord = packing.codesPerWord();
  activations = padded(graph, activations, blocks * packing.block);
  if (op.getInt8Activations())
    activations = roundedInGroups(graph, activations, packing.group());
  return graph.map(shapeOf(op), {}, {activations, op.getWeight()}, [&](const Body &body) {
    return foldOver(body, blocks, Combiner::Sum, [&](Expr number) {
      PackedBlock block(body, body.tables[1], packing, body.index(1), number);
      return foldOver(body, packing.block / perWord, Combiner::Sum, [&](Expr step) {
        Expr word = block.word(step), first = number * packing.block + step * perWord;
        auto product = [&](int64_t i) {
          Expr activation = body.read(body.tables[0], {body.index(0), first + i});
          return activation * block.weight(word, word.like(i));
        };
        Expr sum = product(0);
        for (int64_t i = 1; i < perWord; ++i)
          sum = sum + product(i);
        return sum;
      });
    });
  });
}

} // namespace tenon
