// Operators that draw random numbers.
#include "compiler/onnx/routines/Random.h"
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/tensors/Bodies.h"

namespace tenon::onnx {
namespace {

Tensor keyOf(const Node &node) {
  return randomKey(node.graph(), node.name(),
                   node.has("seed") ? std::optional(node.real("seed")) : std::nullopt);
}

DType typeOf(const Node &node, DType fallback) {
  return node.has("dtype") ? dtypeOf(node.integer("dtype")) : fallback;
}

/// The type of the random numbers that the probabilities `x` are compared with.
DType wideTypeOf(const Tensor &x) { return isHalf(x.type) ? DType::Float32 : x.type; }

using Distribution = Tensor(const Node &, DType, ArrayRef<Extent>);

Tensor drawNormal(const Node &node, DType type, ArrayRef<Extent> shape) {
  return normal(keyOf(node), type, shape) * node.real("scale", 1) + node.real("mean", 0);
}

Tensor drawUniform(const Node &node, DType type, ArrayRef<Extent> shape) {
  double low = node.real("low", 0), high = node.real("high", 1);
  return uniform(keyOf(node), type, shape) * (high - low) + low;
}

Tensor sample(const Node &node, Distribution distribution, DType type, ArrayRef<Extent> shape) {
  require(isFloat(type), "it draws floats, and not {0}", nameOf(type));
  limitRank(shape.size());
  requireShape(node.graph(), shape);
  return distribution(node, type, shape);
}

template <Distribution distribution>
Tensor ofShape(const Node &node) {
  return sample(node, distribution, typeOf(node, DType::Float32), node.extents("shape"));
}

template <Distribution distribution>
Tensor likeInput(const Node &node) {
  Tensor x = node.input(0);
  return sample(node, distribution, typeOf(node, x.type), x.shape());
}

Tensor isBelow(const Tensor &a, const Tensor &b) {
  return mapTo(DType::Bool, {a, b}, [](ArrayRef<Expr> it) { return it[0] < it[1]; });
}

Tensor bernoulli(const Node &node) {
  Tensor chance = node.floatInput(0);
  return castTo(isBelow(uniform(keyOf(node), wideTypeOf(chance), chance.shape()), chance),
                typeOf(node, chance.type));
}

/// Searches the running sums of each row's weights.
Tensor multinomial(const Node &node) {
  Graph &graph = node.graph();
  Tensor logits = node.floatInput(0);
  checkRank(logits, 2, "the input");
  Extent rows = logits.extent(0), classes = logits.extent(1);
  require(graph, isAtLeast(classes, 1), "there is no class to draw");
  DType type = typeOf(node, DType::Int32);
  require(type == DType::Int32 || type == DType::Int64, "it draws int32 or int64, and not {0}",
          nameOf(type));
  Tensor weights = softmax(logits, 1);
  ResultType running{weights.type, {rows, classes}};
  Tensor sums = program(rows, weights, running, [&](const Body &body) {
    Expr zero = identityOf(body.builder, body.location, Combiner::Sum, elementOf(weights.value));
    body.loop(body.integer(0), body.integer(classes), zero, [&](Expr at, ArrayRef<Expr> before) {
      Expr sum = before[0] + body.read(body.tables[0], {body.index(0), at});
      body.write(sum, body.tables[1], {body.index(0), at});
      return SmallVector<Expr>{sum};
    });
  })[0];
  Tensor draws = uniform(keyOf(node), wideTypeOf(logits), {rows, node.size("sample_size", 1)});
  Tensor drawn = generate(graph, DType::Int64, draws.shape(), draws, sums, [&](const Body &body) {
    auto sumAt = [&](Expr at) { return body.read(body.tables[0], {body.index(0), at}); };
    Expr last = body.integer(classes - 1), level = body.inputs[0] * sumAt(last);
    return firstWhere(body, last, llvm::bit_width<uint64_t>(classes.highest()),
                      [&](Expr at) { return sumAt(at) > level; });
  });
  return castTo(drawn, type);
}

Results dropout(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0), ratio = node.optional(1), training = node.optional(2);
  std::optional<double> seed;
  if (node.has("seed"))
    seed = static_cast<double>(node.integer("seed"));
  if (!training || (isKnown(training) && !knownInteger(training)) ||
      (ratio && isKnown(ratio) && knownReal(ratio) == 0))
    return {x, fill(graph, node.opset() < 10 ? x.type : DType::Bool, x.shape(), 1)};

  DType type = wideTypeOf(node.floatInput(0));
  ratio = ratio ? castTo(reshape(ratio, {}), type) : fill(graph, type, {}, 0.5);
  ratio = map(where(reshape(training, {}), ratio, fill(graph, type, {}, 0)), [&](Expr it) {
    CheckOp::create(graph.builder, graph.location, (it >= 0) & (it < 1),
                    "the ratio must be at least 0 and below 1");
    return it;
  });
  Tensor kept =
      map(isBelow(uniform(randomKey(graph, node.name(), seed), type, x.shape()), ratio), isFalse);
  Tensor scale = map(ratio, [](Expr it) { return 1 / (1 - it); });
  return {where(kept, x * scale, fill(graph, type, {}, 0)), kept};
}

} // namespace

Family randomOperators() {
  return {"Random numbers",
          {{"Bernoulli", bernoulli},
           {"Dropout", dropout},
           {"Multinomial", multinomial},
           {"RandomNormal", ofShape<drawNormal>},
           {"RandomNormalLike", likeInput<drawNormal>},
           {"RandomUniform", ofShape<drawUniform>},
           {"RandomUniformLike", likeInput<drawUniform>}}};
}

} // namespace tenon::onnx
