// Operators that write elements by index. Updates apply in order, so the last one wins.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/routines/Caches.h"
#include "compiler/onnx/tensors/Masks.h"

namespace tenon::onnx {
namespace {

/// Scatters `updates` [M, W] into the `rows` of `x` [N, W], joining as the node says.
Tensor scatter(const Node &node, const Tensor &x, const Tensor &rows, const Tensor &updates) {
  StringRef how = node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  auto join = [&](Expr old, Expr update) {
    if (how == "max" || how == "min")
      return how == "max" ? larger(x.type, old, update) : smaller(x.type, old, update);
    if (how == "add" || how == "mean")
      return x.type == DType::Bool ? old | update : old + update;
    return how == "mul" ? old * update : update;
  };
  Tensor result = scatterRows(unsqueeze(x, 0), along(rows, 1, 2), unsqueeze(updates, 0), join);
  if (how == "mean") {
    auto ones = [&](Extent count) { return fill(node.graph(), x.type, {1, count, 1}, 1); };
    Tensor counts = scatterRows(ones(x.extent(0)), along(rows, 1, 2), ones(rows.count()), join);
    result = map(result, counts, [&](Expr sum, Expr count) {
      return quotient(x.type, sum.isFloat() ? sum : sum - flooredRemainder(x.type, sum, count),
                      count);
    });
  }
  return reshape(result, node.input(0).shape());
}

Tensor scatterElements(const Node &node) {
  Tensor x = node.input(0), indices = node.input(1), updates = node.input(2);
  int64_t axis = x.axis(node.integer("axis", 0));
  checkRank(indices, x.rank(), "the indices");
  updates = conform(updates, indices.shape(), "the updates");
  Tensor positions = fill(node.graph(), DType::Int64, {}, 0);
  for (int64_t d = 0; d < x.rank(); ++d) {
    if (d != axis)
      require(node.graph(), isAtMost(indices.extent(d), x.extent(d)),
              "indices of shape {0} do not fit data of shape {1}", indices.shape(), x.shape());
    positions = positions * x.extent(d) +
                (d == axis ? checkIndices(indices, x.extent(d))
                           : along(iota(node.graph(), indices.extent(d)), d, x.rank()));
  }
  return scatter(node, along(x, 0, 2), positions, along(updates, 0, 2));
}

Tensor scatterNd(const Node &node) {
  Tensor x = node.input(0), indices = node.input(1), updates = node.input(2);
  if (node.text("reduction", "none") == "none")
    if (Tensor assigned = assignThroughMask(x, indices, updates))
      return assigned;
  int64_t depth = fixedSize(node.graph(), indices.extent(-1), "the number of coordinates");
  if (depth > x.rank())
    refuse("indices of shape {0} do not fit data of shape {1}", toString(indices.shape()),
           toString(x.shape()));
  updates = conform(updates, joined(indices.shape().drop_back(), x.shape().drop_front(depth)),
                    "the updates");
  Tensor rows = checkCoordinates(indices, x.shape().take_front(depth));
  Extent width = productOf(x.shape().drop_front(depth));
  return scatter(node, reshape(x, {productOf(x.shape().take_front(depth)), width}), rows,
                 reshape(updates, {rows.count(), width}));
}

Tensor tensorScatter(const Node &node) {
  Tensor cache = node.input(0), update = node.input(1), given = node.optional(2);
  int64_t axis = cache.axis(node.integer("axis", -2));
  Extent capacity = cache.extent(axis), length = update.extent(axis);
  update = broadcast(update, sliceWithin(cache, axis, 0, length).shape());
  bool circular = node.choice("mode", {"linear", "circular"}) == "circular";
  if (update.count() == 0)
    return cache;
  Tensor starts =
      given ? checkBetween(given, 0, circular ? unbounded : capacity - length, "a write index")
            : fill(node.graph(), DType::Int64, {1}, 0);
  return overwriteRows(cache, update, starts, axis, circular);
}

} // namespace

Family scatterOperators() {
  return {"Scattering",
          {{"Scatter", scatterElements},
           {"ScatterElements", scatterElements},
           {"ScatterND", scatterNd},
           {"TensorScatter", tensorScatter}}};
}

} // namespace tenon::onnx
