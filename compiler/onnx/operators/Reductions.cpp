// Operators that reduce, scan or rank along axes.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/routines/Sorting.h"
#include "compiler/onnx/tensors/DataAxes.h"

namespace tenon::onnx {
namespace {

using Reduction = Tensor (*)(const Tensor &, ArrayRef<int64_t>);

template <Combiner combiner>
Tensor plain(const Tensor &x, ArrayRef<int64_t> axes) {
  return reduce(combiner, x, axes);
}

Tensor sumOfSquares(const Tensor &x, ArrayRef<int64_t> axes) {
  return mapReduce(Combiner::Sum, x.type, x, axes, [](ArrayRef<Expr> it) { return it[0] * it[0]; });
}

Tensor sumOfMagnitudes(const Tensor &x, ArrayRef<int64_t> axes) {
  if (isUnsigned(x.type))
    return reduce(Combiner::Sum, x, axes);
  return mapReduce(Combiner::Sum, x.type, x, axes, [](ArrayRef<Expr> it) {
    return it[0].isFloat() ? abs(it[0]) : maximum(it[0], -it[0]);
  });
}

Tensor euclideanNorm(const Tensor &x, ArrayRef<int64_t> axes) {
  return map(sumOfSquares(x, axes), sqrt);
}

Tensor logSum(const Tensor &x, ArrayRef<int64_t> axes) {
  return map(reduce(Combiner::Sum, x, axes), log);
}

/// What to subtract before taking exponentials, given their largest argument.
Expr finiteOrZero(Expr largest) {
  return select(abs(largest) < HUGE_VAL, largest, largest.like(0));
}

Tensor logSumExp(const Tensor &x, ArrayRef<int64_t> axes) {
  Tensor shift = map(reduce(Combiner::Max, x, axes), finiteOrZero);
  Tensor sum = mapReduce(Combiner::Sum, x.type, {x, shift}, axes,
                         [](ArrayRef<Expr> it) { return exp(it[0] - it[1]); });
  return map(sum, log) + shift;
}

template <Reduction reduction>
Tensor inFloats(const Tensor &x, ArrayRef<int64_t> axes) {
  return castTo(reduction(isFloat(x.type) ? x : castTo(x, DType::Float64), axes), x.type);
}

/// Drops the reduced `axes` of `x`, unless the node keeps them.
Tensor dropAxes(const Node &node, const Tensor &x, ArrayRef<int64_t> axes) {
  Shape shape;
  for (auto [d, extent] : llvm::enumerate(x.shape()))
    if (node.flag("keepdims", true) || !llvm::is_contained(axes, d))
      shape.push_back(extent);
  return reshape(x, shape);
}

template <Reduction reduction>
Tensor reduceAxes(const Node &node) {
  Tensor x = node.input(0);
  bool mayDoNothing = node.flag("noop_with_empty_axes");
  if (Tensor given = node.optional(1); given && given.count() != 0 && !isKnown(given)) {
    Tensor moved = withAxesLast(x, given);
    int64_t kept = x.rank() - countOfAxes(given);
    Tensor y = reduction(merge(moved, kept, x.rank()), kept);
    return node.flag("keepdims", true) ? reshape(y, shapeWithOnes(x, given)) : pick(y, kept, 0);
  }
  Integers axes = checkAxes(node.list("axes", 1, Integers()), x.rank());
  if (!mayDoNothing && axes.empty())
    axes = axesBetween(0, x.rank());
  return dropAxes(node, reduction(x, axes), axes);
}

template <Combiner combiner>
Tensor extremePosition(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.integer("axis", 0));
  return dropAxes(node, positionOf(combiner, x, axis, node.flag("select_last_index")), axis);
}

Tensor hardmax(const Node &node) {
  Tensor x = node.floatInput(0);
  int64_t axis = x.axis(node.integer("axis", node.opset() < 13 ? 1 : -1));
  Tensor rows = node.opset() < 13 ? merge(x, axis, x.rank()) : x;
  Tensor positions = along(iota(node.graph(), rows.extent(axis)), axis, rows.rank());
  Tensor hot = mapTo(x.type, {positions, positionOf(Combiner::Max, rows, axis, false)},
                     [&](ArrayRef<Expr> it) {
                       return select(equal(it[0], it[1]), it[0].like(1), it[0].like(0))
                           .to<mlir::arith::SIToFPOp>(elementOf(x.value));
                     });
  return reshape(hot, x.shape());
}

/// A running `join` along the middle axis of [outer, steps, columns], in order, from the identity
/// of `combiner`.
struct Scan {
  Combiner combiner;
  function_ref<Expr(Expr, Expr)> join;
  bool backwards, exclusive;

  Expr rowAt(Expr step, Extent steps) const { return backwards ? steps - 1 - step : step; }

  Expr identity(const Body &body) const {
    return identityOf(body.builder, body.location, combiner, elementOf(body.tables[0]));
  }

  /// Each point of the grid walks down one column, with its total in a register.
  Tensor operator()(const Tensor &x) const {
    ResultType type{x.type, Shape(x.shape())};
    return program({x.extent(0), x.extent(2)}, x, type, [&](const Body &body) {
      auto advance = [&](Expr step, ArrayRef<Expr> before) {
        Expr position[] = {body.index(0), rowAt(step, x.extent(1)), body.index(1)};
        Expr after = join(before[0], body.read(body.tables[0], position));
        body.write(exclusive ? before[0] : after, body.tables[1], position);
        return SmallVector<Expr>{after};
      };
      body.loop(body.integer(0), body.integer(x.extent(1)), identity(body), advance);
    })[0];
  }
};

Tensor scan(const Node &node, const Tensor &axis, Combiner combiner,
            function_ref<Expr(Expr, Expr)> join) {
  Tensor x = node.input(0);
  Scan running{combiner, join, node.flag("reverse"), node.flag("exclusive")};
  return reshape(running(isKnown(axis) ? around(x, knownInteger(axis)) : around(x, axis)),
                 x.shape());
}

template <Combiner combiner>
Tensor cumulative(const Node &node) {
  return scan(node, node.input(1), combiner,
              [](Expr a, Expr b) { return combine(combiner, a, b); });
}

Tensor logCumSumExp(const Node &node) {
  node.floatInput(0);
  return scan(node, constant(node.graph(), node.integer("axis", 0)), Combiner::Max,
              [](Expr a, Expr b) {
                Expr largest = maximum(a, b);
                return select(abs(largest) < HUGE_VAL, largest + log1p(exp(-abs(a - b))), largest);
              });
}

Results topK(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.integer("axis", -1));
  Tensor given = node.optional(1) ? node.input(1) : constant(node.graph(), node.integer("k"));
  Extent k = isKnown(given) ? knownExtents(reshape(given, {}))[0]
                            : sizeFrom(given, "k", {.max = x.extent(axis)});
  require(node.graph(), isBetween(k, 0, x.extent(axis)), "k is {0}, but the axis has {1} elements",
          k, x.extent(axis));
  node.flag("sorted"); // they always are
  Tensor indices = topPositions(x, axis, k, node.flag("largest", true));
  return {gatherElements(x, indices, axis), indices};
}

} // namespace

Family reductionOperators() {
  return {"Reductions and ranking",
          {{"ArgMax", extremePosition<Combiner::Max>},
           {"ArgMin", extremePosition<Combiner::Min>},
           {"CumProd", cumulative<Combiner::Product>},
           {"CumSum", cumulative<Combiner::Sum>},
           {"Hardmax", hardmax},
           {"LogCumSumExp", logCumSumExp},
           {"ReduceL1", reduceAxes<sumOfMagnitudes>},
           {"ReduceL2", reduceAxes<inFloats<euclideanNorm>>},
           {"ReduceLogSum", reduceAxes<inFloats<logSum>>},
           {"ReduceLogSumExp", reduceAxes<inFloats<logSumExp>>},
           {"ReduceMax", reduceAxes<plain<Combiner::Max>>},
           {"ReduceMean", reduceAxes<mean>},
           {"ReduceMin", reduceAxes<plain<Combiner::Min>>},
           {"ReduceProd", reduceAxes<plain<Combiner::Product>>},
           {"ReduceSum", reduceAxes<plain<Combiner::Sum>>},
           {"ReduceSumSquare", reduceAxes<sumOfSquares>},
           {"TopK", topK}}};
}

} // namespace tenon::onnx
