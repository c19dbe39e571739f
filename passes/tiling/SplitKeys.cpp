// In a state, the heads of one key lie together. Threads that shared out the heads would each pull
// the whole cache through their prefetchers, so they share out the keys, as in flash decoding.
//
//   attention  ->  concat(join(partial attention of few queries), attention of many queries)
//
// In any run, one of the two has all the queries. The other is empty, and launches nothing.
#include "passes/tiling/SplitKeys.h"

#include "ir/State.h"
#include "ir/builders/Attention.h"
#include "ir/builders/Elementary.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

/// More would leave each too few keys to repay its start.
constexpr int64_t mostParts = 8;

bool isWorthSplitting(AttentionOp op) {
  ArrayRef<Extent> query = shapeOf(op.getQuery());
  return query.size() > 2 && query.end()[-2].lowest() < manyQueries && elementOf(op).isF32() &&
         isFixed({query.back(), shapeOf(op).back()}) && !isPartial(op) &&
         rootOf(op.getKeys()).getDefiningOp<ConcatOp>();
}

/// A copy of `op` for its first `count` queries.
AttentionOp withQueries(const GraphBuilder &graph, AttentionOp op, Extent count) {
  auto cut = [&](mlir::MutableOperandRange operands, int64_t fromEnd) {
    for (mlir::OpOperand &use : operands)
      use.set(graph.sliceAlong(use.get(), rankOf(use.get()) - fromEnd, 0, count));
  };
  AttentionOp copy = op.clone();
  cut(copy.getQueryMutable(), 2);
  cut(copy.getStartsMutable(), 1);
  cut(copy.getEndsMutable(), 1);
  cut(copy.getCosinesMutable(), 2);
  cut(copy.getSinesMutable(), 2);
  cut(copy.getExtrasMutable(), 2);
  Shape shape(shapeOf(op));
  shape.end()[-2] = count;
  copy.getResult().setType(withShape(op, shape));
  graph.builder.insert(copy);
  return copy;
}

Shape withParts(int64_t parts, ArrayRef<Extent> shape) {
  Shape result{parts};
  llvm::append_range(result, shape);
  return result;
}

/// Where each part of each query's keys starts, or with a `step` of 1 where it ends.
Value boundsOfParts(const GraphBuilder &graph, AttentionOp op, int64_t parts, int64_t step) {
  Shape queries(shapeOf(op).drop_back());
  queries.erase(queries.end() - 2);
  Extent keys = shapeOf(op.getKeys()).back();
  SmallVector<Value> given{op.getStarts(), op.getEnds()};
  llvm::erase(given, nullptr);
  return graph.map(withParts(parts, queries), given, {}, [&](const Body &body) {
    auto clamped = [&](Expr bound) { return minimum(maximum(bound, 0), keys); };
    Expr start = op.getStarts() ? clamped(body.inputs.front()) : body.integer(0);
    Expr end = op.getEnds() ? clamped(body.inputs.back()) : body.integer(keys);
    return start + maximum(end - start, 0) * (body.index(0) + step) / parts;
  });
}

/// Gives `op` a first dimension of `parts`, each with its own stretch of the keys.
void makePartial(OpBuilder &builder, AttentionOp op, int64_t parts) {
  OpBuilder::InsertionGuard guard(builder);
  GraphBuilder graph = GraphBuilder::before(builder, op);
  Value starts = boundsOfParts(graph, op, parts, 0), ends = boundsOfParts(graph, op, parts, 1);
  op.getSinksMutable().clear();
  op.setZeroNan(false);
  for (mlir::OpOperand &use : op->getOpOperands())
    use.set(graph.broadcast(use.get(), withParts(parts, shapeOf(use.get()))));
  op.getStartsMutable().assign(starts);
  op.getEndsMutable().assign(ends);
  Shape shape = withParts(parts, shapeOf(op));
  shape.back() += 2;
  op.getResult().setType(withShape(op, shape));
  op->setAttr(partialAttr, builder.getUnitAttr());
}

/// The result of `whole`, from the partial attentions along the first dimension of `parts`.
Value join(const GraphBuilder &graph, AttentionOp whole, Value parts) {
  int64_t last = rankOf(parts) - 2;
  Extent features = shapeOf(whole).back();
  Shape shape(shapeOf(parts).drop_front());
  SmallVector<Value> inputs; // for each part: its weighted values, its shift and its sum
  for (int64_t part = 0; part < shapeOf(parts)[0]; ++part) {
    Value own = graph.reshape(graph.sliceAlong(parts, 0, part, 1), shape);
    inputs.append({graph.sliceAlong(own, last, 0, features),
                   graph.sliceAlong(own, last, features, 1),
                   graph.sliceAlong(own, last, features + 1, 1)});
  }
  size_t count = inputs.size();
  Value sinks = whole.getSinks();
  if (sinks)
    inputs.push_back(graph.reshape(sinks, {shapeOf(sinks)[0], 1, 1}));
  shape.back() = features;

  return graph.map(shape, inputs, {}, [&](const Body &body) {
    ArrayRef<Expr> it = body.inputs;
    Expr largest = sinks ? it.back() : it[1];
    for (size_t first = 0; first < count; first += 3)
      largest = maximum(largest, it[first + 1]);
    Expr zero = largest.like(0), total = zero;
    Expr sum = sinks ? elementary::exp(it.back() - largest) : zero;
    for (size_t first = 0; first < count; first += 3) {
      Expr factor = elementary::exp(it[first + 1] - largest);
      total = total + it[first] * factor;
      sum = sum + it[first + 2] * factor;
    }
    if (whole.getZeroNan())
      return select(sum > 0, total / sum, zero);
    return whole.getStarts() || whole.getEnds() ? select(equal(sum, 0), zero, total / sum)
                                                : total / sum;
  });
}

void split(AttentionOp op, int64_t parts) {
  OpBuilder builder(op);
  GraphBuilder graph(builder, op.getLoc());
  int64_t axis = rankOf(op) - 2;
  Extent queries = shapeOf(op)[axis];
  Extent few = ifEqual(queries / manyQueries, 0, minimum(queries, manyQueries - 1), 0);
  if (queries.highest() < manyQueries)
    few = queries;
  AttentionOp partial = withQueries(graph, op, few);
  makePartial(builder, partial, parts);
  Value result = join(graph, op, partial);
  if (few != queries) {
    // Joined with the heads inside the queries, as the projection that follows reads them.
    auto swap = llvm::to_vector(llvm::seq(rankOf(op)));
    std::swap(swap[axis - 1], swap[axis]);
    Value many = withQueries(graph, op, queries - few);
    result = graph.transpose(
        graph.concat({graph.transpose(result, swap), graph.transpose(many, swap)}, axis - 1), swap);
  }
  op.replaceAllUsesWith(result);
}

} // namespace

void splitKeys(FuncOp function, int64_t threads) {
  auto wanted = llvm::filter_to_vector(opsOf<AttentionOp>(function), isWorthSplitting);
  if (threads == 1 || wanted.empty() || !hasState(function))
    return;
  for (AttentionOp op : wanted)
    split(op, std::min(threads, mostParts));
  eliminateDeadCode(function);
  eliminateCommonSubexpressions(function);
}

} // namespace tenon
