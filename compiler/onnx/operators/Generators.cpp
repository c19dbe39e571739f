// Operators that make a tensor from numbers, shapes or positions.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/tensors/Ranges.h"

namespace tenon::onnx {
namespace {

Tensor literal(const Node &node) {
  Graph &graph = node.graph();
  if (node.has("value_int"))
    return reshape(constant(graph, node.integer("value_int")), {});
  if (node.has("value_ints"))
    return constant(graph, node.integers("value_ints"));
  if (node.has("value_float"))
    return fill(graph, DType::Float32, {}, node.real("value_float"));
  if (node.has("value_floats"))
    return constant(graph, DType::Float32, node.reals("value_floats"));
  require(!node.has("value_string") && !node.has("value_strings"), "strings are not supported");
  return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
}

Tensor constantOfShape(const Node &node) {
  Shape shape = node.extentList("input", 0);
  return node.has("value") ? broadcast(reshape(node.tensor("value"), {}), shape)
                           : fill(node.graph(), DType::Float32, shape, 0);
}

Tensor shape(const Node &node) {
  Tensor x = node.input(0);
  auto bound = [&](int64_t given) {
    return std::clamp<int64_t>(given < 0 ? given + x.rank() : given, 0, x.rank());
  };
  int64_t start = bound(node.integer("start", 0)), end = bound(node.integer("end", x.rank()));
  return constant(node.graph(), x.shape().slice(start, std::max<int64_t>(end - start, 0)));
}

Tensor size(const Node &node) { return scalarOf(node.graph(), node.input(0).count()); }

Tensor range(const Node &node) {
  Tensor start = reshape(node.input(0), {}), delta = reshape(node.input(2), {});
  Tensor steps = iota(node.graph(), lengthOfRange(start, reshape(node.input(1), {}), delta));
  return start + castTo(steps, isHalf(start.type) ? DType::Float32 : start.type) * delta;
}

/// Column minus row, for each element of the matrices in the last two dimensions of `x`.
Tensor diagonals(const Tensor &x) {
  return generate(*x.graph, DType::Int64, {x.extent(-2), x.extent(-1)}, {}, {},
                  [](const Body &body) { return body.index(1) - body.index(0); });
}

Tensor eyeLike(const Node &node) {
  Tensor x = node.input(0);
  checkRank(x, 2, "the input");
  int64_t k = node.integer("k", 0);
  Tensor ones =
      mapTo(DType::Bool, diagonals(x), [&](ArrayRef<Expr> it) { return equal(it[0], k); });
  return castTo(ones, node.has("dtype") ? dtypeOf(node.integer("dtype")) : x.type);
}

Tensor triangle(const Node &node) {
  Tensor x = node.input(0), k = node.optional(1);
  k = k ? castTo(reshape(k, {}), DType::Int64) : fill(node.graph(), DType::Int64, {}, 0);
  bool upper = node.flag("upper", true);
  Tensor kept = mapTo(DType::Bool, {diagonals(x), k},
                      [&](ArrayRef<Expr> it) { return upper ? it[0] >= it[1] : it[0] <= it[1]; });
  return where(kept, x, fill(node.graph(), x.type, {}, 0));
}

Tensor oneHot(const Node &node) {
  Tensor indices = castTo(node.input(0), DType::Int64), values = reshape(node.input(2), {2});
  Extent depth = sizeFrom(node.input(1), "the depth");
  int64_t axis = node.integer("axis", -1);
  Tensor classes = along(iota(node.graph(), depth), axis, indices.rank() + 1);
  Tensor hot = mapTo(DType::Bool, {unsqueeze(indices, axis), classes}, [&](ArrayRef<Expr> it) {
    // Before opset 11, a negative index is out of range.
    return equal(node.opset() < 11 ? it[0] : select(it[0] < 0, it[0] + depth, it[0]), it[1]);
  });
  return where(hot, pick(values, 0, 1), pick(values, 0, 0));
}

} // namespace

Family generatorOperators() {
  return {"Constants and patterns",
          {{"Constant", literal},
           {"ConstantOfShape", constantOfShape},
           {"EyeLike", eyeLike},
           {"OneHot", oneHot},
           {"Range", range},
           {"Shape", shape},
           {"Size", size},
           {"Trilu", triangle}}};
}

} // namespace tenon::onnx
