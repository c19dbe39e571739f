// Operators that reduce, accumulate or rank along axes.
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

using Reduction = Tensor (*)(const Tensor &, ArrayRef<int64_t>);

template <Combiner combiner>
Tensor plain(const Tensor &x, ArrayRef<int64_t> axes) {
  return reduce(combiner, x, axes);
}

Tensor sumOfSquares(const Tensor &x, ArrayRef<int64_t> axes) {
  return reduce(Combiner::Sum, x * x, axes);
}

Tensor sumOfSizes(const Tensor &x, ArrayRef<int64_t> axes) {
  auto size = [&](Expr it) { return it.isFloat() ? abs(it) : maximum(it, -it); };
  return reduce(Combiner::Sum, isUnsigned(x.type) ? x : map(x, size), axes);
}

Tensor length(const Tensor &x, ArrayRef<int64_t> axes) { return map(sumOfSquares(x, axes), sqrt); }

Tensor logSum(const Tensor &x, ArrayRef<int64_t> axes) {
  return map(reduce(Combiner::Sum, x, axes), log);
}

/// What to subtract before taking exponentials, given their largest argument.
Expr finiteOrZero(Expr largest) {
  return select(abs(largest) < HUGE_VAL, largest, largest.like(0));
}

Tensor logSumExp(const Tensor &x, ArrayRef<int64_t> axes) {
  Tensor shift = map(reduce(Combiner::Max, x, axes), finiteOrZero);
  return logSum(map(x - shift, exp), axes) + shift;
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
Tensor reduceOver(const Node &node) {
  Tensor x = node.input(0);
  Shape axes = checkAxes(node.list("axes", 1, Shape()), x.rank());
  if (!node.flag("noop_with_empty_axes") && axes.empty())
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

/// The running `join` along `axis`, from the identity of `combiner`.
Tensor accumulate(const Node &node, int64_t axis, Combiner combiner,
                  function_ref<Expr(Expr, Expr)> join) {
  Tensor x = node.input(0), lines = around(x, axis);
  bool backwards = node.flag("reverse"), exclusive = node.flag("exclusive");
  Extent extent = lines.extent(1);
  ResultType type{x.type, Shape(lines.shape())};
  Tensor totals = program({lines.extent(0), lines.extent(2)}, lines, type, [&](const Body &body) {
    Expr start = identityOf(body.builder, body.location, combiner, elementOf(x.value));
    body.loop(body.integer(0), body.integer(extent), start, [&](Expr step, ArrayRef<Expr> before) {
      SmallVector<Expr> position{body.index(0), backwards ? extent - 1 - step : step,
                                 body.index(1)};
      Expr after = join(before[0], body.read(body.tables[0], position));
      body.write(exclusive ? before[0] : after, body.tables[1], position);
      return SmallVector<Expr>{after};
    });
  })[0];
  return reshape(totals, x.shape());
}

template <Combiner combiner>
Tensor cumulative(const Node &node) {
  return accumulate(node, knownInteger(node.input(1)), combiner,
                    [](Expr a, Expr b) { return combine(combiner, a, b); });
}

Tensor logCumSumExp(const Node &node) {
  node.floatInput(0);
  return accumulate(node, node.integer("axis", 0), Combiner::Max, [](Expr a, Expr b) {
    Expr largest = maximum(a, b);
    return select(abs(largest) < HUGE_VAL, largest + log1p(exp(-abs(a - b))), largest);
  });
}

/// Signed integers that are larger for the elements of `x` that rank first. NaN is the largest.
Tensor rankingKeys(const Tensor &x, bool largest) {
  DType type = bitsOf(x.type) == 64 ? DType::Int64 : DType::Int32;
  return mapTo(type, inSignedOrder(x), [&](ArrayRef<Expr> it) {
    Type element = computedElement(x.graph->builder, type);
    Expr key = it[0];
    if (key.isFloat()) {
      Expr size = abs(key).to<mlir::arith::BitcastOp>(element);
      key =
          select(isNan(key), size.like(llvm::maxIntN(bitsOf(type))), select(key < 0, -size, size));
    } else if (key.type() != element) {
      key = key.to<mlir::arith::ExtSIOp>(element);
    }
    return largest ? key : key ^ -1;
  });
}

/// A line of a program's two results, kept as a binary heap with the lowest rank at its root.
struct Heap {
  struct Entry {
    Expr key, index;
    Expr ranksBelow(const Entry &other) const {
      return (key < other.key) | (equal(key, other.key) & (index > other.index));
    }
    Entry unless(Expr condition, const Entry &other) const {
      return {select(condition, other.key, key), select(condition, other.index, index)};
    }
  };

  SmallVector<Expr> position(Expr slot) const { return {body.index(0), slot, body.index(1)}; }

  Entry read(Expr slot) const {
    return {body.read(body.tables[1], position(slot)), body.read(body.tables[2], position(slot))};
  }

  void write(Expr slot, const Entry &entry) const {
    body.write(entry.key, body.tables[1], position(slot));
    body.write(entry.index, body.tables[2], position(slot));
  }

  /// Puts `entry` in place of the root of the first `size` slots, sinking it by at most `levels`.
  void replaceRoot(const Entry &entry, Expr size, Expr levels) const {
    Expr root = body.integer(0);
    body.loop(root, levels, root, [&](Expr, ArrayRef<Expr> hole) {
      Expr left = minimum(hole[0] * 2 + 1, size - 1), right = minimum(left + 1, size - 1);
      Expr child = select(read(right).ranksBelow(read(left)), right, left);
      Entry below = read(child);
      Expr sinks = (hole[0] * 2 + 1 < size) & below.ranksBelow(entry);
      write(hole[0], entry.unless(sinks, below));
      return SmallVector<Expr>{select(sinks, child, hole[0])};
    });
  }

  const Body &body;
};

/// The positions of the `k` largest of `keys` [A, N, B] along N: best first, earliest among equals.
Tensor bestPositions(const Tensor &keys, Extent k) {
  Shape shape{keys.extent(0), k, keys.extent(2)};
  int64_t levels = llvm::Log2_64(k) + 1;
  auto search = [&](const Body &body) {
    Heap heap{body};
    Expr root = body.integer(0);
    Expr lowest = identityOf(body.builder, body.location, Combiner::Max, elementOf(keys.value));
    forEach(body, k, [&](Expr slot) { heap.write(slot, {lowest, body.integer(keys.extent(1))}); });
    forEach(body, keys.extent(1), [&](Expr index) {
      Heap::Entry entry{body.read(body.tables[0], heap.position(index)), index};
      Expr enters = heap.read(root).ranksBelow(entry);
      heap.replaceRoot(entry, body.integer(k), select(enters, body.integer(levels), root));
    });
    forEach(body, k - 1, [&](Expr done) {
      Expr last = k - 1 - done;
      Heap::Entry entry = heap.read(last);
      heap.write(last, heap.read(root));
      heap.replaceRoot(entry, last, body.integer(levels));
    });
  };
  return program({shape[0], shape[2]}, keys, {{keys.type, shape}, {DType::Int64, shape}},
                 search)[1];
}

Results topK(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.integer("axis", -1));
  Extent k = node.optional(1) ? knownInteger(node.input(1)) : node.integer("k");
  require(k >= 0 && k <= x.extent(axis), "k is {0}, but the axis has {1} elements", k,
          x.extent(axis));
  node.flag("sorted"); // they always are
  Shape shape(x.shape());
  shape[axis] = k;
  Tensor keys = around(rankingKeys(x, node.flag("largest", true)), axis);
  Tensor indices = reshape(bestPositions(keys, k), shape);
  return {gatherElements(x, indices, axis), indices};
}

} // namespace

Family reductionOperators() {
  return {"Reductions and ranking",
          {{"ArgMax", extremePosition<Combiner::Max>},
           {"ArgMin", extremePosition<Combiner::Min>},
           {"CumProd", cumulative<Combiner::Product>, "axis"},
           {"CumSum", cumulative<Combiner::Sum>, "axis"},
           {"Hardmax", hardmax},
           {"LogCumSumExp", logCumSumExp},
           {"ReduceL1", reduceOver<sumOfSizes>, "axes"},
           {"ReduceL2", reduceOver<inFloats<length>>, "axes"},
           {"ReduceLogSum", reduceOver<inFloats<logSum>>, "axes"},
           {"ReduceLogSumExp", reduceOver<inFloats<logSumExp>>, "axes"},
           {"ReduceMax", reduceOver<plain<Combiner::Max>>, "axes"},
           {"ReduceMean", reduceOver<mean>, "axes"},
           {"ReduceMin", reduceOver<plain<Combiner::Min>>, "axes"},
           {"ReduceProd", reduceOver<plain<Combiner::Product>>, "axes"},
           {"ReduceSum", reduceOver<plain<Combiner::Sum>>, "axes"},
           {"ReduceSumSquare", reduceOver<sumOfSquares>, "axes"},
           {"TopK", topK, "K"}}};
}

} // namespace tenon::onnx
