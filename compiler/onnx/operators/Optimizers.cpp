// The optimisers of ai.onnx.preview.training. Each takes a learning rate and the number of the
// step, then all its parameters, all their gradients, and all of each kind of its own state.
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

/// The tensors that go with one parameter.
struct Update {
  Tensor rate, step, parameter;
  Tensor gradient; ///< with the regularisation added
  SmallVector<Tensor, 2> state;
};

/// `rule` gives the next parameter and state.
Results optimize(const Node &node, size_t states, function_ref<Results(const Update &)> rule) {
  size_t inputs = node.operands().size(), count = (std::max<size_t>(inputs, 2) - 2) / (states + 2);
  require(count > 0 && inputs == 2 + count * (states + 2),
          "it needs 2 inputs, and {0} more for each parameter, but has {1}", states + 2, inputs);
  Results results(count * (states + 1));
  for (size_t index = 0; index < count; ++index) {
    auto own = [&](size_t kind) { return node.floatInput(2 + kind * count + index); };
    Tensor x = own(0);
    Update update{precisionOf(x, node.input(0)), precisionOf(x, node.input(1)), x,
                  own(1) + x * node.real("norm_coefficient", 0)};
    for (size_t kind = 0; kind < states; ++kind)
      update.state.push_back(own(2 + kind));
    for (auto [kind, next] : llvm::enumerate(rule(update)))
      results[kind * count + index] = next;
  }
  return results;
}

Results adagrad(const Node &node) {
  return optimize(node, 1, [&](const Update &it) -> Results {
    Tensor rate = it.rate / (it.step * node.real("decay_factor", 0) + 1);
    Tensor squares = it.state[0] + it.gradient * it.gradient;
    return {it.parameter - rate * it.gradient / (map(squares, sqrt) + node.real("epsilon", 1e-6)),
            squares};
  });
}

Results adam(const Node &node) {
  double alpha = node.real("alpha", 0.9), beta = node.real("beta", 0.999);
  return optimize(node, 2, [&](const Update &it) -> Results {
    Tensor mean = it.state[0] * alpha + it.gradient * (1 - alpha);
    Tensor squares = it.state[1] * beta + it.gradient * it.gradient * (1 - beta);
    Tensor rate = map(it.rate, it.step, [&](Expr given, Expr step) {
      Expr correction = sqrt(1 - pow(step.like(beta), step)) / (1 - pow(step.like(alpha), step));
      return select(step > 0, given * correction, given);
    });
    Tensor moved = it.parameter - rate * (mean / (map(squares, sqrt) + node.real("epsilon", 1e-6)));
    return {moved * (1 - node.real("norm_coefficient_post", 0)), mean, squares};
  });
}

Results momentum(const Node &node) {
  double alpha = node.real("alpha"), beta = node.real("beta");
  bool looksAhead = node.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return optimize(node, 1, [&](const Update &it) -> Results {
    Tensor share =
        map(it.step, [&](Expr step) { return select(step > 0, step.like(beta), step.like(1)); });
    Tensor velocity = it.state[0] * alpha + share * it.gradient;
    return {it.parameter - it.rate * (looksAhead ? it.gradient + velocity * alpha : velocity),
            velocity};
  });
}

} // namespace

Family optimizerOperators() {
  return {"Optimisers",
          {{"ai.onnx.preview.training.Adagrad", adagrad},
           {"ai.onnx.preview.training.Adam", adam},
           {"ai.onnx.preview.training.Momentum", momentum}}};
}

} // namespace tenon::onnx
