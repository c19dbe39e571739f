// Linear models and support vector machines.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/operators/ml/PairwiseCoupling.h"
#include "compiler/onnx/operators/ml/Scores.h"
#include "compiler/onnx/tensors/Computes.h"

namespace tenon::onnx {
namespace {

Tensor rowsOf(const Node &node) { return castTo(asRows(node.input(0)), DType::Float32); }

/// The list `name` as a matrix of `rows`.
Tensor matrix(const Node &node, StringRef name, int64_t rows) {
  require(rows > 0, "attribute '{0}' cannot have {1} rows", name, rows);
  return parameter(node, name, {rows, std::ssize(node.reals(name)) / rows});
}

Tensor linearScores(const Node &node, int64_t targets) {
  Tensor scores = matmul(rowsOf(node), swapLast(matrix(node, "coefficients", targets)));
  return node.reals("intercepts").empty() ? scores
                                          : scores + parameter(node, "intercepts", Extent(targets));
}

Tensor linearRegressor(const Node &node) {
  return transformed(linearScores(node, node.size("targets", 1)), postTransformOf(node));
}

Results linearClassifier(const Node &node) {
  Integers labels = labelsOf(node, "classlabels_ints");
  size_t intercepts = node.reals("intercepts").size();
  Tensor scores = linearScores(node, static_cast<int64_t>(intercepts ? intercepts : labels.size()));
  Tensor given = transformed(scores, postTransformOf(node));
  if (scores.extent(1) != 1)
    return {bestLabel(scores, labels), given};
  if (labels.size() != 2)
    return {labelAbove(scores, 0, {0, 1}), given};
  return {labelAbove(scores, 0, labels), withFirstClass(given, 1)};
}

/// [rows, vectors]. Summing the squared differences loses no digits to features far from zero, as
/// a matmul and two norms would.
Tensor squaredDistances(const Tensor &x, const Tensor &vectors) {
  Tensor rows = broadcast(x, {x.extent(0), vectors.extent(1)});
  return reduceOver(Combiner::Sum, {x.extent(0), vectors.extent(0)}, vectors.extent(1),
                    {{rows, {0, 2}}, {vectors, {1, 2}}}, [](ArrayRef<Expr> it) {
                      Expr gap = it[0] - it[1];
                      return gap * gap;
                    });
}

/// The kernel function of each row and each of `count` support vectors.
Tensor kernelValues(const Node &node, int64_t count) {
  Tensor x = rowsOf(node), vectors = matrix(node, "support_vectors", count);
  require(x.extent(1).isOpen() || x.extent(1) == vectors.extent(1),
          "the input has {0} features, and the support vectors {1}", x.extent(1),
          vectors.extent(1));
  StringRef kind = node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  SmallVector<double> parameters = node.reals("kernel_params");
  parameters.resize(3);
  double gamma = parameters[0], offset = parameters[1], degree = parameters[2];
  if (kind == "RBF")
    return map(squaredDistances(x, vectors), [&](Expr it) { return exp(it * -gamma); });
  return map(matmul(x, swapLast(vectors)), [&](Expr product) {
    if (kind == "LINEAR")
      return product;
    Expr base = product * gamma + offset;
    if (kind == "SIGMOID")
      return tanh(base);
    return degree == 2   ? base * base
           : degree == 3 ? base * base * base
                         : pow(base, base.like(degree));
  });
}

double firstIntercept(const Node &node) {
  SmallVector<double> rho = node.reals("rho");
  require(!rho.empty(), "attribute 'rho' is missing");
  return rho[0];
}

Tensor svmRegressor(const Node &node) {
  int64_t count = node.integer("n_supports", 0);
  Tensor y = matmul(count > 0 ? kernelValues(node, count) : rowsOf(node),
                    swapLast(matrix(node, "coefficients", 1))) +
             firstIntercept(node);
  if (node.flag("one_class"))
    return map(y, [](Expr it) { return select(it > 0, it.like(1), it.like(-1)); });
  return y;
}

/// A classifier for each pair of classes decides between the two, in libsvm's order.
SmallVector<std::pair<int64_t, int64_t>> pairsOf(int64_t classes) {
  SmallVector<std::pair<int64_t, int64_t>> pairs;
  for (int64_t first = 0; first < classes; ++first)
    for (int64_t second = first + 1; second < classes; ++second)
      pairs.emplace_back(first, second);
  return pairs;
}

/// [rows, pairs], positive where the pair's first class wins.
Tensor pairwiseDecisions(const Node &node, ArrayRef<int64_t> vectorsPerClass) {
  int64_t classes = std::ssize(vectorsPerClass);
  Integers starts{0};
  for (int64_t count : vectorsPerClass) {
    require(count >= 0 && count <= limits::size, "a class cannot have {0} support vectors", count);
    starts.push_back(starts.back() + count);
  }
  int64_t vectors = starts.back(), pairs = classes * (classes - 1) / 2;
  Tensor intercepts = parameter(node, "rho", Extent(pairs));
  // A support vector has a coefficient against each class but its own.
  SmallVector<double> given = knownReals(parameter(node, "coefficients", {classes - 1, vectors}));
  node.graph().spendBytes(vectors * pairs * int64_t{sizeof(double)});
  std::vector<double> weights(vectors * pairs);
  for (auto [pair, both] : llvm::enumerate(pairsOf(classes)))
    for (auto [own, against] : {std::pair(both.first, both.second - 1), {both.second, both.first}})
      for (int64_t vector = starts[own]; vector < starts[own + 1]; ++vector)
        weights[vector * pairs + pair] = given[against * vectors + vector];
  return matmul(kernelValues(node, vectors),
                reshape(constant(node.graph(), DType::Float32, weights), {vectors, pairs})) +
         intercepts;
}

/// [rows, classes, classes]: at (i, j) the value of their pair if i is its first class, 1 less that
/// if it is the second, and 0 if i is j.
Tensor eachAgainstEach(const Tensor &values, int64_t classes) {
  Shape shape{values.extent(0), classes, classes};
  return generate(*values.graph, values.type, shape, {}, values, [&](const Body &body) {
    Expr i = body.index(1), j = body.index(2), first = minimum(i, j), second = maximum(i, j);
    Expr pair = ((first * (2 * classes - 3 - first)) >> 1) + second - 1;
    Expr value = body.read(body.tables[0], {body.index(0), maximum(pair, 0)});
    return select(i < j, value, select(i > j, 1 - value, value.like(0)));
  });
}

/// Platt's sigmoid for each pair, and then their coupling.
Tensor probabilitiesOf(const Node &node, const Tensor &decisions, int64_t classes) {
  Extent pairs = decisions.extent(1);
  Tensor chances =
      map(decisions, parameter(node, "prob_a", pairs), parameter(node, "prob_b", pairs),
          [](Expr x, Expr a, Expr b) { return clamp(sigmoid(-(x * a + b)), 1e-7, 1 - 1e-7); });
  return coupleProbabilities(eachAgainstEach(chances, classes));
}

/// With no support vectors, there is a row of coefficients for each class.
Results linearSvmClassifier(const Node &node, ArrayRef<int64_t> labels) {
  Tensor weights = matrix(node, "coefficients", std::ssize(labels));
  Tensor scores = matmul(rowsOf(node), swapLast(weights)) + firstIntercept(node);
  return {bestLabel(scores, labels), transformed(scores, postTransformOf(node))};
}

Results svmClassifier(const Node &node) {
  Integers labels = labelsOf(node, "classlabels_ints");
  Integers vectorsPerClass = node.integers("vectors_per_class", Integers());
  if (llvm::all_of(vectorsPerClass, [](int64_t count) { return count == 0; }))
    return linearSvmClassifier(node, labels);
  int64_t classes = std::ssize(vectorsPerClass);
  Tensor decisions = pairwiseDecisions(node, vectorsPerClass);
  Tensor won = map(decisions, [](Expr x) { return select(x > 0, x.like(1), x.like(0)); });
  Tensor label =
      bestLabel(pick(reduce(Combiner::Sum, eachAgainstEach(won, classes), 2), 2, 0), labels);
  PostTransform transform = postTransformOf(node);
  if (!node.reals("prob_a").empty())
    return {label, transformed(probabilitiesOf(node, decisions, classes), transform)};
  Tensor scores = transformed(decisions, transform);
  return {label, classes > 2 ? scores : withFirstClass(scores, transform != PostTransform::None)};
}

} // namespace

Family linearModelOperators() {
  return {"Linear models and support vector machines",
          {{"ai.onnx.ml.LinearClassifier", linearClassifier},
           {"ai.onnx.ml.LinearRegressor", linearRegressor},
           {"ai.onnx.ml.SVMClassifier", svmClassifier},
           {"ai.onnx.ml.SVMRegressor", svmRegressor}}};
}

} // namespace tenon::onnx
