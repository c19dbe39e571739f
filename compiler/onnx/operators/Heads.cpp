#include "compiler/onnx/operators/Heads.h"

#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {

Tensor splitHeads(const Tensor &x, Extent heads) {
  checkRank(x, 3, "a tensor that is split into heads");
  return moveAxis(divide(x, 2, heads), 2, 1);
}

Tensor joinHeads(const Tensor &x) { return merge(moveAxis(x, 1, 2), 2, 4); }

Tensor shareHeads(const Tensor &x, Extent heads) {
  Extent times = heads / (x.extent(1) == 0 ? 1 : x.extent(1));
  for (Relation fits : {isAtLeast(x.extent(1), 1), isEqual(heads, times * x.extent(1))})
    require(*x.graph, fits, "{0} heads cannot share {1}", heads, x.extent(1));
  return assumeShape(repeat(x, 1, times), withExtent(x, 1, heads));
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

} // namespace tenon::onnx
