#include "compiler/onnx/operators/ml/Scores.h"

#include "compiler/onnx/operators/Operators.h"

#include <numbers>

namespace tenon::onnx {
namespace {

/// By Winitzki's approximation of the inverse error function, as ONNX's own evaluator has it.
Expr probit(Expr probability) {
  constexpr double a = 0.147;
  Expr x = probability * 2 - 1, logarithm = log((1 - x) * (1 + x));
  Expr middle = logarithm * 0.5 + 2 / (std::numbers::pi * a);
  return copySign(sqrt(sqrt(middle * middle - logarithm / a) - middle), x) * std::numbers::sqrt2;
}

/// A softmax in which scores of zero stay zero.
Tensor softmaxOfNonZeros(const Tensor &scores) {
  return softmax(map(scores, [](Expr x) { return select(abs(x) <= 1e-7, x.like(-HUGE_VAL), x); }),
                 1);
}

} // namespace

Tensor asRows(const Tensor &x) {
  require(x.rank() == 1 || x.rank() == 2, "the input must have rank 1 or 2, but has shape {0}",
          toString(x.shape()));
  return x.rank() == 1 ? unsqueeze(x, 0) : x;
}

SmallVector<double> realsOrTensor(const Node &node, StringRef name) {
  std::string asTensor = name.str() + "_as_tensor";
  return node.has(asTensor) ? knownReals(node.tensor(asTensor)) : node.reals(name);
}

Tensor parameter(const Node &node, StringRef name, ArrayRef<Extent> shape) {
  SmallVector<double> numbers = node.reals(name);
  require(!numbers.empty(), "attribute '{0}' is missing", name);
  checkShape(shape);
  require(productOf(shape) == std::ssize(numbers),
          "attribute '{0}' has {1} numbers, which do not fill shape {2}", name, numbers.size(),
          toString(shape));
  return reshape(constant(node.graph(), DType::Float32, numbers), shape);
}

PostTransform postTransformOf(const Node &node) {
  const StringRef names[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return PostTransform(llvm::find(names, node.choice("post_transform", names)) - names);
}

Tensor transformed(const Tensor &scores, PostTransform transform) {
  if (transform == PostTransform::Probit)
    return map(scores, probit);
  if (transform == PostTransform::None || scores.extent(1) == 1)
    return scores;
  if (transform == PostTransform::Logistic)
    return map(scores, sigmoid);
  return transform == PostTransform::Softmax ? softmax(scores, 1) : softmaxOfNonZeros(scores);
}

Integers labelsOf(const Node &node, StringRef integers) {
  Integers labels =
      node.integers(integers, axesBetween(0, std::ssize(node.texts("classlabels_strings"))));
  require(!labels.empty(), "it has no class labels");
  return labels;
}

Tensor bestLabel(const Tensor &scores, ArrayRef<int64_t> labels) {
  require(scores.extent(1) == std::ssize(labels), "it has {0} labels for {1} classes",
          labels.size(), scores.extent(1));
  Graph &graph = *scores.graph;
  Tensor names = constant(graph, labels);
  return generate(graph, DType::Int64, scores.extent(0), {}, {scores, names}, [](const Body &body) {
    auto candidate = [&](Expr column) {
      return SmallVector<Expr>{body.read(body.tables[0], {body.index(0), column}),
                               body.read(body.tables[1], column)};
    };
    auto better = [&](Expr column, ArrayRef<Expr> best) {
      SmallVector<Expr> next = candidate(column);
      Expr wins = next[0] > best[0];
      return SmallVector<Expr>{select(wins, next[0], best[0]), select(wins, next[1], best[1])};
    };
    SmallVector<Expr> first = candidate(body.integer(0));
    return body.loop(body.integer(1), body.integer(shapeOf(body.tables[1])[0]), first, better)[1];
  });
}

Tensor labelAbove(const Tensor &scores, double threshold, ArrayRef<int64_t> labels) {
  return generate(
      *scores.graph, DType::Int64, scores.extent(0), pick(scores, 1, 0), {}, [&](const Body &body) {
        Expr zero = body.integer(0);
        return select(body.inputs[0] > threshold, zero.like(labels[1]), zero.like(labels[0]));
      });
}

Tensor withFirstClass(const Tensor &scores, double total) {
  return concat({map(scores, [&](Expr x) { return total - x; }), scores}, 1);
}

} // namespace tenon::onnx
