#include "ir/builders/Decompose.h"

#include "ir/SumType.h"
#include "ir/builders/Attention.h"
#include "ir/builders/Blocks.h"
#include "ir/builders/Conversions.h"
#include "ir/builders/Elementary.h"
#include "ir/builders/GraphBuilder.h"
#include "ir/builders/SumBlocks.h"
#include "ir/builders/Terms.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tenon {
namespace {

/// Gives `accumulator` with the term at `position` combined into it.
using Step = function_ref<Expr(ArrayRef<Expr> position, Expr accumulator)>;

/// Combines a term for each position of some extents, in row-major order. A long sum of floats has
/// an accumulator for each dimension, and for each level of blocks along it.
class Reduction {
public:
  Reduction(const Body &body, Combiner combiner, Type element, ArrayRef<Extent> extents, Step step)
      : body_(body), extents_(extents), step_(step),
        identity_(identityOf(body.builder, body.location, combiner, element)),
        isLongSum_(combiner == Combiner::Sum && identity_.isFloat() &&
                   productOf(extents).highest() > longestRunningSum) {}

  Expr build() const { return overRest({}, identity_); }

private:
  /// Over the dimensions that `outer` has no index for.
  Expr overRest(ArrayRef<Expr> outer, Expr accumulator) const {
    if (outer.size() == extents_.size())
      return step_(outer, accumulator);
    Extent extent = extents_[outer.size()];
    if (!isLongSum_)
      return overRun(outer, std::nullopt, extent, accumulator);
    return accumulator + sumInBlocks(outer, body_.integer(0), extent);
  }

  /// Over `count` indices along the next dimension, from `first` or else from 0.
  Expr overRun(ArrayRef<Expr> outer, std::optional<Expr> first, Extent count,
               Expr accumulator) const {
    return loop(count, accumulator, [&](Expr index, Expr before) {
      SmallVector<Expr> position(outer);
      position.push_back(first ? *first + index : index);
      return overRest(position, before);
    });
  }

  Expr sumInBlocks(ArrayRef<Expr> outer, Expr first, Extent count) const {
    // An open count has the levels that its bound needs, up to those of a million terms.
    int64_t block =
        sumBlockOf(count.isFixed() ? count.fixed() : std::min<int64_t>(count.highest(), 1 << 20));
    if (block == 1)
      return overRun(outer, first, count, identity_);
    Expr sum = loop(count / block, identity_, [&](Expr number, Expr before) {
      return before + sumInBlocks(outer, first + number * block, block);
    });
    Extent rest = count % block;
    if (rest.isOpen())
      return sum + overRun(outer, first + count / block * block, rest, identity_);
    return rest == 0 ? sum : sum + sumInBlocks(outer, first + (count - rest), rest);
  }

  Expr loop(Extent count, Expr initial, function_ref<Expr(Expr, Expr)> next) const {
    return body_.loop(body_.integer(0), body_.integer(count), initial,
                      [&](Expr index, ArrayRef<Expr> carried) {
                        return SmallVector<Expr>{next(index, carried[0])};
                      })[0];
  }

  const Body &body_;
  ArrayRef<Extent> extents_;
  Step step_;
  Expr identity_;
  bool isLongSum_;
};

Expr reduceOver(const Body &body, Combiner combiner, ArrayRef<Extent> extents, Step step) {
  return Reduction(body, combiner, elementOf(body.tables[0]), extents, step).build();
}

Expr sumOfProducts(const Body &body, ArrayRef<Extent> extents, Step step) {
  Type sum = sumTypeOf(elementOf(body.tables[0]));
  return Reduction(body, Combiner::Sum, sum, extents, step).build();
}

/// A factor in the type of the sum.
Expr widened(Expr factor, bool isUnsigned = false) {
  return factor.type().isInteger(8) ? widenInteger(factor, isUnsigned) : factor;
}

/// The map's own position, but for `index` along `axis`.
SmallVector<Expr> along(const Body &body, int64_t axis, Expr index) {
  SmallVector<Expr> position;
  for (int64_t d = 0; d < rankOf(body.tables[0]); ++d)
    position.push_back(d == axis ? index : body.index(d));
  return position;
}

Value plainMatmul(const GraphBuilder &graph, Value lhs, Value rhs, bool isUnsigned = false) {
  Shape shape(shapeOf(lhs));
  Extent k = std::exchange(shape.back(), shapeOf(rhs).back());
  int64_t last = rankOf(lhs) - 1;
  return graph.map(shape, {}, {lhs, rhs}, [&](const Body &body) {
    return sumOfProducts(body, k, [&](ArrayRef<Expr> at, Expr sum) {
      Expr a = widened(body.read(body.tables[0], along(body, last, at[0])), isUnsigned);
      return sum + a * widened(body.read(body.tables[1], along(body, last - 1, at[0])));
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
  // An empty input has no nearest element, and is all padding.
  Extent reads = 1;
  for (Extent extent : shapeOf(op.getInput()).drop_front(2))
    reads = minimum(reads, extent);
  if (reads == 1)
    return {body.read(body.tables[0], position), inside};
  Expr none = Expr::integer(body.builder, body.location, elementOf(body.tables[0]), 0);
  Expr count = body.integer(reads);
  Expr element = body.loop(body.integer(0), count, none, [&](Expr, ArrayRef<Expr>) {
    return SmallVector<Expr>{body.read(body.tables[0], position)};
  })[0];
  return {element, inside & (count > 0)};
}

Value plainConv(const GraphBuilder &graph, ConvOp conv) {
  ArrayRef<Extent> weight = shapeOf(conv.getWeight());
  Extent outputsPerGroup = weight[0] / static_cast<int64_t>(conv.getGroups());
  return graph.map(shapeOf(conv), {}, {conv.getInput(), conv.getWeight()}, [&](const Body &body) {
    Expr firstChannel = body.index(1) / outputsPerGroup * weight[1];
    auto accumulate = [&](ArrayRef<Expr> offsets, Expr sum) {
      Tap tap = readTap(body, conv, firstChannel + offsets[0], offsets.drop_front());
      SmallVector<Expr> position{body.index(1)};
      llvm::append_range(position, offsets);
      Expr padding = sum.like(static_cast<int64_t>(conv.getPadValue()));
      Expr element = select(tap.inside, widened(tap.element, conv.getUnsignedInput()), padding);
      return sum + element * widened(body.read(body.tables[1], position));
    };
    return sumOfProducts(body, weight.drop_front(), accumulate);
  });
}

Value plainPool(const GraphBuilder &graph, PoolOp pool) {
  return graph.map(shapeOf(pool), {}, pool.getInput(), [&](const Body &body) {
    auto accumulate = [&](ArrayRef<Expr> offsets, Expr total) {
      Tap tap = readTap(body, pool, body.index(1), offsets);
      return select(tap.inside, combine(pool.getCombiner(), total, tap.element), total);
    };
    return reduceOver(body, pool.getCombiner(), asExtents(pool.getWindow()), accumulate);
  });
}

Value plainReduce(const GraphBuilder &graph, Combiner combiner, Value input, int64_t axis) {
  Shape shape(shapeOf(input));
  Extent length = std::exchange(shape[axis], 1);
  return graph.map(shape, {}, input, [&](const Body &body) {
    return reduceOver(body, combiner, length, [&](ArrayRef<Expr> k, Expr total) {
      return combine(combiner, total, body.read(body.tables[0], along(body, axis, k[0])));
    });
  });
}

Value plainCompute(const GraphBuilder &graph, ComputeOp op) {
  Computation computation = Computation::of(op);
  ValueRange operands = op->getOperands().drop_back(op.getExtras().size());
  return graph.map(shapeOf(op), {}, operands, [&](const Body &body) {
    auto accumulate = [&](ArrayRef<Expr> inner, Expr total) {
      auto point = llvm::map_to_vector(llvm::seq(computation.rank),
                                       [&](int64_t axis) { return body.index(axis); });
      llvm::append_range(point, inner);
      SmallVector<Value> arguments(body.tables);
      for (auto [argument, access] : llvm::zip(arguments, computation.accesses))
        argument = readAt(body, access, argument, point, computation.extents);
      Expr term = inlineTerm(body, op, arguments, point);
      return inner.empty() ? term : combine(computation.combiner, total, term);
    };
    return Reduction(body, computation.combiner, termOf(op).getType(), op.getReduction(),
                     accumulate)
        .build();
  });
}

Value plainRange(const GraphBuilder &graph, Value input) {
  int64_t last = rankOf(input) - 1;
  auto bound = [&](Combiner side) {
    Value extremes = plainReduce(graph, side, input, last);
    return graph.map(shapeOf(extremes), extremes, {}, [&](const Body &body) {
      return combine(side, body.inputs[0], body.inputs[0].like(0));
    });
  };
  return graph.concat({bound(Combiner::Min), bound(Combiner::Max)}, last);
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

Value plainNormalize(const GraphBuilder &graph, Value x, int64_t axis, float epsilon,
                     bool centered) {
  Extent length = shapeOf(x)[axis];
  // The second pass removes what rounding left of the mean of a large, nearly constant row.
  for (int pass = 0; centered && pass < 2; ++pass)
    x = zip(graph, x, plainReduce(graph, Combiner::Sum, x, axis),
            [&](Expr element, Expr sum) { return element - sum / length; });
  Value squares = zip(graph, x, x, [](Expr a, Expr b) { return a * b; });
  return zip(graph, x, plainReduce(graph, Combiner::Sum, squares, axis),
             [&](Expr a, Expr sum) { return a / elementary::sqrt(sum / length + epsilon); });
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

Value plainPrologue(const GraphBuilder &graph, BlockMatmulOp op) {
  Value x = op.getInput();
  if (std::optional<llvm::APFloat> epsilon = op.getEpsilon())
    x = plainNormalize(graph, x, 1, epsilon->convertToFloat(), op.getCentered());
  return applyEpilogue(graph, x, op.getPrologue(), op.getOthers());
}

/// For each of an attention's `scores`: whether its query sees its key. Null if all do.
Value visibilityOf(const GraphBuilder &graph, AttentionOp op, ArrayRef<Extent> scores) {
  SmallVector<Value> bounds;
  for (Value bound : {Value(op.getStarts()), Value(op.getEnds())})
    if (bound)
      bounds.push_back(forAllHeads(graph, bound, scores));
  if (bounds.empty())
    return nullptr;
  return graph.map(scores, bounds, {}, [&](const Body &body) {
    Expr key = body.index(std::ssize(scores) - 1);
    Expr start = op.getStarts() ? body.inputs.front() : key;
    Expr end = op.getEnds() ? body.inputs.back() : key + 1;
    return select((start <= key) & (key < end), key.like(1), key.like(0));
  });
}

/// The softmax of an attention's `scores`, with its sinks in the denominator.
Value plainWeights(const GraphBuilder &graph, AttentionOp op, Value scores) {
  int64_t last = rankOf(scores) - 1;
  Shape column(shapeOf(scores));
  Extent keys = std::exchange(column[last], 1);
  if (Value sinks = op.getSinks()) {
    sinks = graph.reshape(sinks, last > 1 ? Shape{column[last - 2], 1, 1} : Shape{1, 1});
    scores = graph.concat({scores, graph.broadcast(sinks, column)}, last);
  }
  Value weights = graph.sliceAlong(plainSoftmax(graph, scores, last), last, 0, keys);
  if (!op.getZeroNan())
    return weights;
  return graph.map(shapeOf(weights), weights, {}, [](const Body &body) {
    Expr weight = body.inputs[0];
    return select(equal(weight, weight), weight, weight.like(0));
  });
}

/// `weights` times `values`, over the keys that are `visible`. A hidden value may be a NaN, so a
/// weight of 0 would not hide it.
Value weighVisible(const GraphBuilder &graph, Value weights, Value values, Value visible) {
  Shape shape(shapeOf(weights));
  Extent keys = std::exchange(shape.back(), shapeOf(values).back());
  int64_t last = rankOf(weights) - 1;
  return graph.map(shape, {}, {weights, values, visible}, [&](const Body &body) {
    return sumOfProducts(body, keys, [&](ArrayRef<Expr> at, Expr sum) {
      SmallVector<Expr> ofScore = along(body, last, at[0]);
      Expr weight = body.read(body.tables[0], ofScore);
      Expr term = weight * body.read(body.tables[1], along(body, last - 1, at[0]));
      return select(body.read(body.tables[2], ofScore) > 0, sum + term, sum);
    });
  });
}

Value plainAttention(const GraphBuilder &graph, AttentionOp op) {
  Value query = rotatedQuery(graph, op), values = forEachQueryHead(graph, op, op.getValues());
  Value scores = plainMatmul(graph, query, forEachQueryHead(graph, op, op.getKeys()));
  scores = applyEpilogue(graph, scores, op.getScore(), op.getExtras());
  Value visible = visibilityOf(graph, op, shapeOf(scores));
  if (!visible)
    return plainMatmul(graph, plainWeights(graph, op, scores), values);

  scores = zip(graph, scores, visible, [](Expr score, Expr isSeen) {
    return select(isSeen > 0, score, score.like(-HUGE_VAL));
  });
  if (!isPartial(op))
    return weighVisible(graph, plainWeights(graph, op, scores), values, visible);

  int64_t last = rankOf(scores) - 1;
  Value largest = plainReduce(graph, Combiner::Max, scores, last);
  Value shift = graph.map(shapeOf(largest), largest, {}, [](const Body &body) {
    return maximum(body.inputs[0], std::numeric_limits<float>::lowest());
  });
  Value weights =
      zip(graph, scores, shift, [](Expr x, Expr by) { return elementary::exp(x - by); });
  return graph.concat({weighVisible(graph, weights, values, visible), shift,
                       plainReduce(graph, Combiner::Sum, weights, last)},
                      last);
}

} // namespace

Value decompose(OpBuilder &builder, Operation *op) {
  OpBuilder::InsertionGuard guard(builder);
  GraphBuilder graph = GraphBuilder::before(builder, op);
  if (auto attention = dyn_cast<AttentionOp>(op))
    return plainAttention(graph, attention);
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return plainQuantize(graph, quantize);
  if (auto dequantize = dyn_cast<DequantizeOp>(op))
    return plainDequantize(graph, dequantize);
  if (auto blocks = dyn_cast<BlockDequantizeOp>(op))
    return plainBlockDequantize(graph, blocks);
  if (auto range = dyn_cast<RangeOp>(op))
    return plainRange(graph, range.getInput());
  auto fusible = dyn_cast<Fusible>(op);
  if (!fusible)
    return nullptr;
  Value raw =
      llvm::TypeSwitch<Operation *, Value>(op)
          .Case([&](MatmulOp it) {
            return plainMatmul(graph, it.getLhs(), it.getRhs(), it.getUnsignedInput());
          })
          .Case([&](BlockMatmulOp it) {
            return plainBlockMatmul(graph, it, plainPrologue(graph, it));
          })
          .Case([&](ConvOp it) { return plainConv(graph, it); })
          .Case([&](PoolOp it) { return plainPool(graph, it); })
          .Case([&](ComputeOp it) { return plainCompute(graph, it); })
          .Case([&](ReduceOp it) {
            return plainReduce(graph, it.getCombiner(), it.getInput(), it.getAxis());
          })
          .Case([&](SoftmaxOp it) { return plainSoftmax(graph, it.getInput(), it.getAxis()); })
          .Case([&](NormalizeOp it) {
            return plainNormalize(graph, it.getInput(), static_cast<int64_t>(it.getAxis()),
                                  it.getEpsilon().convertToFloat(), it.getCentered());
          });
  return applyEpilogue(graph, raw, fusible.getEpilogue(), fusible.getExtras());
}

} // namespace tenon
