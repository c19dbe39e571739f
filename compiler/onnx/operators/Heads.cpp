#include "compiler/onnx/operators/Heads.h"

#include "compiler/onnx/operators/Operators.h"
#include "ir/builders/Attention.h"

namespace tenon::onnx {
namespace {

void requireSharing(const Tensor &x, Extent heads) {
  Extent times = heads / (x.extent(1) == 0 ? 1 : x.extent(1));
  for (Relation fits : {isAtLeast(x.extent(1), 1), isEqual(heads, times * x.extent(1))})
    require(*x.graph, fits, "{0} heads cannot share {1}", heads, x.extent(1));
}

/// Gives `op` the score region of `attention`.
void addScore(const Attention &attention, AttentionOp op) {
  Graph &graph = *attention.query.graph;
  OpBuilder::InsertionGuard guard(graph.builder);
  Block *block = graph.builder.createBlock(&op.getScore());
  auto argument = [&] {
    return Expr(graph.builder, graph.location, block->addArgument(elementOf(op), graph.location));
  };
  auto features = static_cast<double>(attention.query.extent(3).fixed());
  Expr score = argument() * (attention.scale != 0 ? attention.scale : 1 / std::sqrt(features));
  if (attention.cap > 0)
    score = tanh(score / attention.cap) * attention.cap;
  YieldOp::create(graph.builder, graph.location, attention.bias ? score + argument() : score);
}

} // namespace

Tensor splitHeads(const Tensor &x, Extent heads) {
  checkRank(x, 3, "a tensor that is split into heads");
  return moveAxis(divide(x, 2, heads), 2, 1);
}

Tensor joinHeads(const Tensor &x) { return merge(moveAxis(x, 1, 2), 2, 4); }

Tensor shareHeads(const Tensor &x, Extent heads) {
  requireSharing(x, heads);
  return assumeShape(repeat(x, 1, heads / x.extent(1)), withExtent(x, 1, heads));
}

Tensor afterPast(const Tensor &past, const Tensor &x) { return past ? concat({past, x}, 2) : x; }

Tensor scoresOf(const Node &node, const Tensor &query, const Tensor &key) {
  checkRank(query, 4, "the query");
  checkRank(key, 4, "the key");
  double scale = node.real("scale", 0);
  Tensor products = matmul(query, swapLast(shareHeads(key, query.extent(1))));
  Extent features = query.extent(3);
  if (scale != 0 || features.isFixed())
    return products * (scale != 0 ? scale : 1 / std::sqrt(features.fixed()));
  return products * map(precisionOf(products, scalarOf(node.graph(), features)),
                        [](Expr it) { return 1 / sqrt(it); });
}

Tensor visibleKeys(const Tensor &scores, const Tensor &offset, int64_t before, int64_t after) {
  Graph &graph = *scores.graph;
  Tensor queries = unsqueeze(iota(graph, scores.extent(2)), 1) + along(offset, 0, 4);
  return mapTo(DType::Bool, {queries, iota(graph, scores.extent(3))}, [&](ArrayRef<Expr> it) {
    Expr ahead = it[1] - it[0];
    return (ahead >= (before < 0 ? INT64_MIN : -before)) &
           (ahead <= (after < 0 ? INT64_MAX : after));
  });
}

Tensor visibleUpTo(const Tensor &scores, const Tensor &lengths) {
  return mapTo(DType::Bool,
               {iota(*scores.graph, scores.extent(3)), along(castTo(lengths, DType::Int64), 0, 4)},
               [](ArrayRef<Expr> it) { return it[0] < it[1]; });
}

Tensor maskAsBias(const Tensor &scores, const Tensor &visible, double penalty) {
  Graph &graph = *scores.graph;
  return where(visible, fill(graph, scores.type, {}, 0), fill(graph, scores.type, {}, penalty));
}

Rotation Rotation::first(Extent positions) const {
  if (!cosines)
    return {};
  return {slice(cosines, 1, 0, positions), slice(sines, 1, 0, positions), interleaved};
}

Rotation Rotation::ofPairs(Extent pairs) const {
  return {sliceWithin(cosines, 2, 0, pairs), sliceWithin(sines, 2, 0, pairs), interleaved};
}

Rotation Rotation::fittedTo(const Tensor &heads) const {
  if (!cosines || cosines.extent(2) == 0)
    return {};
  Extent features = heads.extent(3), pairs = cosines.extent(2);
  require(*heads.graph, isAtMost(2 * pairs, features), "it cannot rotate {0} pairs of {1} features",
          pairs, features);
  auto fit = [&](const Tensor &angles) {
    return broadcast(precisionOf(heads, angles), {heads.extent(0), heads.extent(2), pairs});
  };
  return {fit(cosines), fit(sines), interleaved};
}

Tensor Rotation::of(const Tensor &heads) const {
  Rotation fitted = fittedTo(heads);
  if (!fitted.cosines || heads.count() == 0)
    return heads;
  return heads.with(rotate(heads.graph->ops(), heads.value, fitted.cosines.value,
                           fitted.sines.value, interleaved));
}

bool Attention::suits(const Tensor &query) {
  return isFixed({query.extent(1), query.extent(3)}) && query.extent(3) != 0;
}

Tensor Attention::build() const {
  Graph &graph = *query.graph;
  fixedSize(graph, query.extent(3), "the size of a head");
  fixedSize(graph, keys.extent(1), "the number of key heads");
  requireSharing(keys, query.extent(1));
  Extent batch = query.extent(0), length = keys.extent(2);
  Tensor fittedKeys = conform(precisionOf(query, keys),
                              {batch, keys.extent(1), length, query.extent(3)}, "the keys");
  Tensor fittedValues = conform(precisionOf(query, values),
                                withExtent(fittedKeys, 3, values.extent(3)), "the values");
  Shape shape = withExtent(query, 3, values.extent(3));
  if (productOf(shape) == 0 || length == 0)
    return fill(graph, query.type, shape, 0);

  auto perQuery = [&](const Tensor &bound) {
    return bound ? broadcast(bound, {batch, query.extent(2)}).value : nullptr;
  };
  SmallVector<Value> extras;
  if (bias)
    extras.push_back(broadcast(precisionOf(query, bias), withExtent(query, 3, length)).value);
  Rotation fitted = rotation.fittedTo(query);
  if (fitted.cosines)
    fixedSize(graph, fitted.cosines.extent(2), "the number of rotated pairs");
  Value transposed = swapLast(fittedKeys).value, from = perQuery(starts), until = perQuery(ends);
  auto op = AttentionOp::create(graph.builder, graph.location, withShape(query.value, shape),
                                query.value, transposed, fittedValues.value, from, until,
                                sinks.value, fitted.cosines.value, fitted.sines.value, extras,
                                /*zero_nan=*/false, fitted.interleaved, /*half_float=*/nullptr);
  addScore(*this, op);
  return query.with(op);
}

} // namespace tenon::onnx
