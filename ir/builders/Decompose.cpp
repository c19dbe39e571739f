#include "ir/builders/Decompose.h"

#include "ir/builders/Elementary.h"
#include "ir/builders/GraphBuilder.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tenon {
namespace {

using Fold = function_ref<Expr(ArrayRef<Expr> position, Expr carried)>;

/// Carries `initial` through `step` at each position in `extents`, in row-major order.
Expr foldOver(const Body &body, ArrayRef<Extent> extents, Expr initial, Fold step,
              ArrayRef<Expr> outer = {}) {
  if (extents.empty())
    return step(outer, initial);
  auto inner = [&](Expr index, ArrayRef<Expr> carried) -> SmallVector<Expr> {
    SmallVector<Expr> position(outer);
    position.push_back(index);
    return {foldOver(body, extents.drop_front(), carried[0], step, position)};
  };
  return body.loop(body.integer(0), body.integer(extents.front()), initial, inner)[0];
}

Expr start(const Body &body, Combiner combiner) {
  return identityOf(body.builder, body.location, combiner, elementOf(body.tables[0]));
}

/// The map's own position, but for `index` along `axis`.
SmallVector<Expr> along(const Body &body, int64_t axis, Expr index) {
  SmallVector<Expr> position;
  for (int64_t d = 0; d < rankOf(body.tables[0]); ++d)
    position.push_back(d == axis ? index : body.index(d));
  return position;
}

Value plainMatmul(const GraphBuilder &graph, Value lhs, Value rhs) {
  Shape shape(shapeOf(lhs));
  Extent depth = std::exchange(shape.back(), shapeOf(rhs).back());
  int64_t last = rankOf(lhs) - 1;
  return graph.map(shape, {}, {lhs, rhs}, [&](const Body &body) {
    return foldOver(body, depth, start(body, Combiner::Sum), [&](ArrayRef<Expr> k, Expr sum) {
      Expr left = body.read(body.tables[0], along(body, last, k[0]));
      return sum + left * body.read(body.tables[1], along(body, last - 1, k[0]));
    });
  });
}

/// An element of a window, which means nothing unless it is `inside` the input.
struct Tap {
  Expr element, inside;
};

template <typename Op>
Tap readTap(const Body &body, Op op, Expr channel, ArrayRef<Expr> offsets) {
  SmallVector<Expr> position{body.index(0), channel};
  Expr inside = Expr::integer(body.builder, body.location, body.builder.getI1Type(), 1);
  for (auto [d, offset] : llvm::enumerate(offsets)) {
    Expr wanted = body.index(d + 2) * op.getStrides()[d];
    wanted = wanted + offset * op.getDilations()[d] - op.getPads()[d];
    position.push_back(minimum(maximum(wanted, 0), shapeOf(op.getInput())[d + 2] - 1));
    inside = inside & equal(wanted, position.back());
  }
  return {body.read(body.tables[0], position), inside};
}

Value plainConv(const GraphBuilder &graph, ConvOp conv) {
  ArrayRef<Extent> weight = shapeOf(conv.getWeight());
  Extent outputsPerGroup = weight[0] / static_cast<Extent>(conv.getGroups());
  return graph.map(shapeOf(conv), {}, {conv.getInput(), conv.getWeight()}, [&](const Body &body) {
    Expr firstChannel = body.index(1) / outputsPerGroup * weight[1];
    auto accumulate = [&](ArrayRef<Expr> offsets, Expr sum) {
      Tap tap = readTap(body, conv, firstChannel + offsets[0], offsets.drop_front());
      SmallVector<Expr> position{body.index(1)};
      llvm::append_range(position, offsets);
      Expr element = select(tap.inside, tap.element, sum.like(0));
      return sum + element * body.read(body.tables[1], position);
    };
    return foldOver(body, weight.drop_front(), start(body, Combiner::Sum), accumulate);
  });
}

Value plainPool(const GraphBuilder &graph, PoolOp pool) {
  return graph.map(shapeOf(pool), {}, pool.getInput(), [&](const Body &body) {
    auto accumulate = [&](ArrayRef<Expr> offsets, Expr total) {
      Tap tap = readTap(body, pool, body.index(1), offsets);
      return select(tap.inside, combine(pool.getCombiner(), total, tap.element), total);
    };
    return foldOver(body, pool.getWindow(), start(body, pool.getCombiner()), accumulate);
  });
}

Value plainReduce(const GraphBuilder &graph, Combiner combiner, Value input, int64_t axis) {
  Shape shape(shapeOf(input));
  Extent length = std::exchange(shape[axis], 1);
  return graph.map(shape, {}, input, [&](const Body &body) {
    return foldOver(body, length, start(body, combiner), [&](ArrayRef<Expr> k, Expr total) {
      return combine(combiner, total, body.read(body.tables[0], along(body, axis, k[0])));
    });
  });
}

Value zip(const GraphBuilder &graph, Value a, Value b, function_ref<Expr(Expr, Expr)> formula) {
  return graph.map(shapeOf(a), {a, b}, {},
                   [&](const Body &body) { return formula(body.inputs[0], body.inputs[1]); });
}

Value plainSoftmax(const GraphBuilder &graph, Value input, int64_t axis) {
  Value powers = zip(graph, input, plainReduce(graph, Combiner::Max, input, axis),
                     [](Expr x, Expr largest) { return elementary::exp(x - largest); });
  return zip(graph, powers, plainReduce(graph, Combiner::Sum, powers, axis),
             [](Expr power, Expr sum) { return power / sum; });
}

Value plainNormalize(const GraphBuilder &graph, NormalizeOp op) {
  Value x = op.getInput();
  auto axis = static_cast<int64_t>(op.getAxis());
  Extent length = shapeOf(x)[axis];
  // The second pass removes what rounding left of the mean of a large, nearly constant row.
  for (int pass = 0; op.getCentered() && pass < 2; ++pass)
    x = zip(graph, x, plainReduce(graph, Combiner::Sum, x, axis),
            [&](Expr element, Expr sum) { return element - sum / length; });
  Value squares = zip(graph, x, x, [](Expr a, Expr b) { return a * b; });
  return zip(graph, x, plainReduce(graph, Combiner::Sum, squares, axis), [&](Expr a, Expr sum) {
    return a / elementary::sqrt(sum / length + op.getEpsilon().convertToFloat());
  });
}

Value applyEpilogue(const GraphBuilder &graph, Value raw, Region &epilogue, ValueRange extras) {
  if (epilogue.empty())
    return raw;
  SmallVector<Value> inputs{raw};
  llvm::append_range(inputs, extras);
  return graph.map(shapeOf(raw), inputs, {}, [&](const Body &body) {
    mlir::IRMapping mapping;
    for (auto [argument, input] : llvm::zip(epilogue.getArguments(), body.inputs))
      mapping.map(argument, input.value());
    for (Operation &inner : epilogue.front().without_terminator())
      body.builder.clone(inner, mapping);
    return body.inputs[0].with(mapping.lookup(epilogue.front().back().getOperand(0)));
  });
}

Value plainAttention(const GraphBuilder &graph, AttentionOp op) {
  Value scores = plainMatmul(graph, op.getQuery(), op.getKeys());
  scores = applyEpilogue(graph, scores, op.getScore(), op.getExtras());
  Value weights = plainSoftmax(graph, scores, rankOf(scores) - 1);
  if (op.getZeroNan())
    weights = graph.map(shapeOf(weights), weights, {}, [](const Body &body) {
      Expr weight = body.inputs[0];
      return select(equal(weight, weight), weight, weight.like(0));
    });
  return plainMatmul(graph, weights, op.getValues());
}

} // namespace

Value decompose(OpBuilder &builder, Operation *op) {
  OpBuilder::InsertionGuard guard(builder);
  GraphBuilder graph = GraphBuilder::before(builder, op);
  if (auto attention = dyn_cast<AttentionOp>(op))
    return plainAttention(graph, attention);
  auto fusible = dyn_cast<Fusible>(op);
  if (!fusible)
    return nullptr;
  Value raw =
      llvm::TypeSwitch<Operation *, Value>(op)
          .Case([&](MatmulOp it) { return plainMatmul(graph, it.getLhs(), it.getRhs()); })
          .Case([&](ConvOp it) { return plainConv(graph, it); })
          .Case([&](PoolOp it) { return plainPool(graph, it); })
          .Case([&](ReduceOp it) {
            return plainReduce(graph, it.getCombiner(), it.getInput(), it.getAxis());
          })
          .Case([&](SoftmaxOp it) { return plainSoftmax(graph, it.getInput(), it.getAxis()); })
          .Case([&](NormalizeOp it) { return plainNormalize(graph, it); });
  return applyEpilogue(graph, raw, fusible.getEpilogue(), fusible.getExtras());
}

} // namespace tenon
