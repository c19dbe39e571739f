// Normalisations and softmax.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/tensors/Computes.h"

namespace tenon::onnx {
namespace {

/// A vector of one number for each channel of `x`, shaped to broadcast against it.
Tensor perChannel(const Tensor &vector, const Tensor &x) {
  require(*x.graph, isEqual(vector.count(), x.extent(1)),
          "a parameter of shape {0} does not fit the {1} channels of the input", vector.shape(),
          x.extent(1));
  return along(reshape(precisionOf(x, vector), x.extent(1)), 1, x.rank());
}

Tensor inverseDeviation(const Tensor &variance, double epsilon) {
  return map(variance, [&](Expr it) { return 1 / sqrt(it + epsilon); });
}

Tensor varianceOf(const Tensor &x, ArrayRef<int64_t> axes) {
  Tensor deviation = x - mean(x, axes);
  return mean(deviation * deviation, axes);
}

Results batchNormalization(const Node &node) {
  Tensor given = node.floatInput(0), x = given.rank() == 1 ? unsqueeze(given, 1) : given;
  if (!node.flag("spatial", true))
    x = merge(x, 1, x.rank());
  Tensor centre = perChannel(node.input(3), x), variance = perChannel(node.input(4), x);
  double momentum = node.real("momentum", 0.9);
  Results results(1);
  if (node.flag("training_mode")) {
    Integers axes = axesBetween(0, x.rank());
    axes.erase(axes.begin() + 1);
    auto update = [&](Tensor &running, const Tensor &current) {
      results.push_back(flatten(running * momentum + current * (1 - momentum)));
      running = current;
    };
    update(centre, mean(x, axes));
    update(variance, varianceOf(x, axes));
  }
  Tensor scale =
      perChannel(node.input(1), x) * inverseDeviation(variance, node.real("epsilon", 1e-5));
  Tensor shift = perChannel(node.input(2), x) - centre * scale;
  results[0] = reshape(x * scale + shift, given.shape());
  return results;
}

Tensor instanceNormalization(const Node &node) {
  Tensor x = node.floatInput(0);
  return normalize(x, 2, node.real("epsilon", 1e-5)) * perChannel(node.input(1), x) +
         perChannel(node.input(2), x);
}

Tensor groupNormalization(const Node &node) {
  node.ignore({"stash_type"});
  Tensor x = node.floatInput(0);
  int64_t groups = node.size("num_groups");
  Tensor normal =
      reshape(normalize(divide(x, 1, groups), 2, node.real("epsilon", 1e-5)), x.shape());
  // Before opset 21 the parameters were per group.
  auto parameter = [&](const Tensor &it) {
    bool isPerGroup = it.count().isFixed() ? it.count() == groups : node.opset() < 21;
    return perChannel(isPerGroup ? repeat(reshape(it, {groups}), 0, x.extent(1) / groups) : it, x);
  };
  return normal * parameter(node.input(1)) + parameter(node.input(2));
}

Results layerNormalization(const Node &node) {
  node.ignore({"stash_type"}); // unless the statistics are wanted
  Tensor x = node.floatInput(0);
  int64_t axis = x.axis(node.integer("axis", -1));
  double epsilon = node.real("epsilon", 1e-5);
  Tensor y = normalize(x, axis, epsilon) * broadcast(node.input(1), x.shape());
  Results results = plus(y, node.optional(2));
  if (node.outputCount() > 1) {
    Integers axes = axesBetween(axis, x.rank());
    DType stash = dtypeOf(node.integer("stash_type", 1));
    results.push_back(castTo(mean(x, axes), stash));
    results.push_back(castTo(inverseDeviation(varianceOf(x, axes), epsilon), stash));
  }
  return results;
}

Results rmsNormalization(const Node &node) {
  node.ignore({"stash_type"}); // unless the statistics are wanted
  Tensor x = node.floatInput(0), scale = node.floatInput(1);
  int64_t axis = x.axis(node.integer("axis", -1));
  double epsilon = node.real("epsilon", 1e-5);
  Results results =
      broadcast(scale, x.shape()) * precisionOf(scale, normalize(x, axis, epsilon, false));
  if (node.wants(1)) // only ONNX Runtime's operator has it
    results.push_back(castTo(inverseDeviation(mean(x * x, axesBetween(axis, x.rank())), epsilon),
                             dtypeOf(node.integer("stash_type", 1))));
  return results;
}

Tensor meanVarianceNormalization(const Node &node) {
  Tensor x = node.floatInput(0);
  Integers axes = node.integers("axes", Integers{0, 2, 3});
  // The two flags are from before opset 9.
  if (axes.empty() || node.flag("across_channels"))
    axes = axesBetween(0, x.rank());
  Tensor centered = x - mean(x, axes);
  if (!node.flag("normalize_variance", true))
    return centered;
  return centered / (map(varianceOf(x, axes), sqrt) + node.real("epsilon", 1e-9));
}

Tensor lpNormalization(const Node &node) {
  Tensor x = node.floatInput(0);
  int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "p is {0}, but must be 1 or 2", p);
  Tensor sum = reduce(Combiner::Sum, p == 1 ? map(x, abs) : x * x, node.integer("axis", -1));
  return map(x, p == 1 ? sum : map(sum, sqrt),
             [](Expr it, Expr norm) { return select(equal(norm, 0), norm, it / norm); });
}

Tensor localResponseNormalization(const Node &node) {
  Tensor x = node.floatInput(0);
  int64_t size = node.size("size");
  Extent farthest = maximum(x.extent(1) - 1, 0);
  Extent before = minimum((size - 1) / 2, farthest), after = minimum(size / 2, farthest);
  double scale = node.real("alpha", 1e-4) / static_cast<double>(size);
  double beta = node.real("beta", 0.75), bias = node.real("bias", 1);
  Tensor sums = reduceOver(Combiner::Sum, x.shape(), before + after + 1,
                           {{pad(x, 1, before, after), axesBetween(0, x.rank()), 1}},
                           [](ArrayRef<Expr> it) { return it[0] * it[0]; });
  return map(x, sums, [&](Expr it, Expr sum) { return it * exp(log(sum * scale + bias) * -beta); });
}

/// Before opset 13, the function spans all the dimensions from its axis on.
template <Tensor (*function)(const Tensor &, int64_t)>
Tensor overAxis(const Node &node) {
  Tensor x = node.floatInput(0);
  if (node.opset() >= 13)
    return function(x, node.integer("axis", -1));
  int64_t axis = x.axis(node.integer("axis", 1));
  return reshape(function(merge(x, axis, x.rank()), axis), x.shape());
}

} // namespace

Family normalizationOperators() {
  return {"Normalisation",
          {{"BatchNormalization", batchNormalization},
           {"GroupNormalization", groupNormalization},
           {"InstanceNormalization", instanceNormalization},
           {"LRN", localResponseNormalization},
           {"LayerNormalization", layerNormalization},
           {"LogSoftmax", overAxis<logSoftmax>},
           {"LpNormalization", lpNormalization},
           {"MeanVarianceNormalization", meanVarianceNormalization},
           {"RMSNormalization", rmsNormalization},
           {"SimplifiedLayerNormalization", rmsNormalization, "",
            "ONNX Runtime's name for RMSNormalization."},
           {"Softmax", overAxis<softmax>}}};
}

} // namespace tenon::onnx
