#include "ir/builders/Attention.h"

#include "ir/builders/Conversions.h"
#include "ir/weights/Constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

/// `shape` with `extents` in place of its last `count` dimensions.
Shape endingIn(ArrayRef<Extent> shape, size_t count, ArrayRef<Extent> extents) {
  Shape result(shape.drop_back(count));
  llvm::append_range(result, extents);
  return result;
}

/// `x` backwards along `axis`.
Value reversed(const GraphBuilder &graph, Value x, int64_t axis) {
  Shape starts(rankOf(x), 0);
  Integers steps(rankOf(x), 1);
  starts[axis] = shapeOf(x)[axis] - 1;
  steps[axis] = -1;
  return graph.slice(x, starts, steps, shapeOf(x));
}

} // namespace

Value rotate(const GraphBuilder &graph, Value x, Value cosines, Value sines, bool interleaved) {
  int64_t last = rankOf(x) - 1;
  Extent pairs = shapeOf(cosines).back(), queries = shapeOf(x)[last - 1];
  auto paired = [&](Extent count, Extent sides) {
    return interleaved ? Shape{count, sides} : Shape{sides, count};
  };
  Shape ofAngles = endingIn(shapeOf(x), 2, {queries});
  if (last >= 2)
    ofAngles[last - 2] = 1;
  llvm::append_range(ofAngles, paired(pairs, 1));

  // One map computes both sides of each pair: own * cosine + partner * sine * sign.
  Value turned = graph.sliceAlong(x, last, 0, 2 * pairs);
  Value own = graph.reshape(turned, endingIn(shapeOf(x), 1, paired(pairs, 2)));
  Value signs =
      createConstant(graph.builder, graph.location,
                     tensorOf(paired(1, 2), graph.builder.getI8Type()), std::vector<int8_t>{-1, 1});
  SmallVector<Value> inputs{own, reversed(graph, own, interleaved ? last + 1 : last),
                            graph.reshape(cosines, ofAngles), graph.reshape(sines, ofAngles),
                            signs};
  Value rotated = graph.map(shapeOf(own), inputs, {}, [](const Body &body) {
    ArrayRef<Expr> it = body.inputs;
    return it[0] * it[2] + it[1] * it[3] * it[4].to<mlir::arith::SIToFPOp>(it[0].type());
  });
  rotated = graph.reshape(rotated, shapeOf(turned));
  Extent rest = shapeOf(x)[last] - 2 * pairs;
  if (rest == 0)
    return rotated;
  return graph.concat({rotated, graph.sliceAlong(x, last, 2 * pairs, rest)}, last);
}

Value forAllHeads(const GraphBuilder &graph, Value perQuery, ArrayRef<Extent> shape) {
  Shape spaced = endingIn(shape, 1, {1});
  if (shape.size() > 2)
    spaced.end()[-3] = 1;
  return graph.broadcast(graph.reshape(perQuery, spaced), shape);
}

Value rotatedQuery(const GraphBuilder &graph, AttentionOp op) {
  if (!op.getCosines())
    return op.getQuery();
  return rotate(graph, op.getQuery(), op.getCosines(), op.getSines(), op.getInterleaved());
}

Value widened(const GraphBuilder &graph, AttentionOp op, Value cache) {
  std::optional<Type> half = op.getHalfFloat();
  if (!half)
    return cache;
  return graph.map(shapeOf(cache), cache, {}, [&](const Body &body) {
    return widenHalf(body.inputs[0].to<mlir::arith::BitcastOp>(body.builder.getI16Type()), *half);
  });
}

Value forEachQueryHead(const GraphBuilder &graph, AttentionOp op, Value cache) {
  cache = widened(graph, op, cache);
  ArrayRef<Extent> own = shapeOf(cache), query = shapeOf(op.getQuery());
  if (own.drop_back(2) == query.drop_back(2))
    return cache;
  Extent rows = own.end()[-2], columns = own.back(), group = query.end()[-3] / own.end()[-3];
  cache = graph.reshape(cache, endingIn(own, 2, {1, rows, columns}));
  cache = graph.broadcast(cache, endingIn(own, 2, {group, rows, columns}));
  return graph.reshape(cache, endingIn(query, 2, {rows, columns}));
}

} // namespace tenon
