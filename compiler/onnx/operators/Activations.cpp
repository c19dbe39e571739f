#include "compiler/onnx/operators/Activations.h"

#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

using Real = double;

Expr hardSigmoid(Expr x, Real alpha, Real beta) { return clamp(x * alpha + beta, 0, 1); }

constexpr Activation activations[] = {
    {"Affine", [](Expr x, Real alpha, Real beta) { return x * alpha + beta; }, 2, 1, 0},
    {"Celu", [](Expr x, Real alpha, Real) { return select(x > 0, x, expm1(x / alpha) * alpha); }, 1,
     1},
    {"Clip", [](Expr x, Real low, Real high) { return clamp(x, low, high); }, 2},
    {"Elu", [](Expr x, Real alpha, Real) { return select(x < 0, expm1(x) * alpha, x); }, 1, 1},
    {"HardSigmoid", hardSigmoid, 2, 0.2, 0.5},
    {"HardSwish", [](Expr x, Real, Real) { return x * hardSigmoid(x, 1.0 / 6, 0.5); }},
    {"LeakyRelu", [](Expr x, Real alpha, Real) { return select(x < 0, x * alpha, x); }, 1, 0.01},
    {"Mish", [](Expr x, Real, Real) { return x * tanh(softplus(x)); }},
    {"Relu", [](Expr x, Real, Real) { return maximum(x, 0); }},
    {"ScaledTanh", [](Expr x, Real alpha, Real beta) { return tanh(x * beta) * alpha; }, 2, 1, 1},
    {"Sigmoid", [](Expr x, Real, Real) { return sigmoid(x); }},
    {"Softplus", [](Expr x, Real, Real) { return softplus(x); }},
    {"Softsign", [](Expr x, Real, Real) { return x / (1 + abs(x)); }},
    {"Swish", [](Expr x, Real alpha, Real) { return x * sigmoid(alpha == 1 ? x : x * alpha); }, 1,
     1},
    {"Tanh", [](Expr x, Real, Real) { return tanh(x); }},
    {"ThresholdedRelu", [](Expr x, Real alpha, Real) { return select(x > alpha, x, x.like(0)); }, 1,
     1},
};

Tensor activate(const Node &node, StringRef name) {
  Activation activation = Activation::named(name);
  activation.alpha = node.real("alpha", activation.alpha);
  activation.beta = node.real("beta", activation.beta);
  return activation(node.input(0));
}

Operator listed(StringRef name) {
  return {name, [name](const Node &node) { return activate(node, name); }};
}

Tensor selu(const Node &node) {
  Activation elu = Activation::named("Elu");
  elu.alpha = node.real("alpha", 1.67326319217681884765625);
  return elu(node.input(0)) * node.real("gamma", 1.05070102214813232421875);
}

Tensor parametricRelu(const Node &node) {
  Tensor x = node.input(0), slope = node.input(1);
  if (node.opset() < 7 && slope.rank() == 1 && x.rank() > 1)
    slope = along(slope, 1, x.rank());
  return map(x, broadcast(slope, x.shape()),
             [&](Expr a, Expr b) { return select(less(x.type, a, a.like(0)), a * b, a); });
}

Tensor shrink(const Node &node) {
  Tensor x = node.input(0);
  double bias = node.real("bias", 0), threshold = node.real("lambd", 0.5);
  Tensor shrunk = map(isFloat(x.type) ? x : castTo(x, DType::Float64), [&](Expr it) {
    Expr upper = select(it > threshold, it - bias, it.like(0));
    return select(it < -threshold, it + bias, upper);
  });
  return castTo(shrunk, x.type);
}

Tensor geluOfInput(const Node &node) {
  bool approximate = node.choice("approximate", {"none", "tanh"}) == "tanh";
  return map(node.floatInput(0), [&](Expr x) { return gelu(x, approximate); });
}

Tensor geGlu(const Node &node) { return geluOfInput(node) * node.input(1); }
Tensor swiGlu(const Node &node) { return activate(node, "Swish") * node.input(1); }

} // namespace

Activation Activation::named(StringRef name) {
  for (const Activation &activation : activations)
    if (activation.name.equals_insensitive(name))
      return activation;
  refuse("activation '{0}' is not supported", name);
}

Tensor Activation::operator()(const Tensor &x) const {
  require(isFloat(x.type) || (name == "Relu" && !isUnsigned(x.type)),
          "{0} needs floats, but was given {1}", name, nameOf(x.type));
  return map(x, [&](Expr it) { return formula(it, alpha, beta); });
}

Family activationOperators() {
  return {"Activations",
          {listed("Celu"),
           listed("Elu"),
           {"GeGLU", geGlu},
           {"Gelu", geluOfInput},
           listed("HardSigmoid"),
           listed("HardSwish"),
           listed("LeakyRelu"),
           listed("Mish"),
           {"PRelu", parametricRelu},
           listed("Relu"),
           {"Selu", selu},
           {"Shrink", shrink},
           listed("Sigmoid"),
           listed("Softplus"),
           listed("Softsign"),
           {"SwiGLU", swiGlu},
           listed("Swish"),
           listed("Tanh"),
           listed("ThresholdedRelu")}};
}

} // namespace tenon::onnx
