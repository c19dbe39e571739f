// Recurrent layers, unrolled over time.
#include "compiler/onnx/operators/Activations.h"
#include "compiler/onnx/operators/Heads.h"
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

/// The hidden state, and for an LSTM the cell state, each [batch, hidden].
using State = std::vector<Tensor>;

/// One direction of a layer.
struct Cell {
  const Node &node;
  int64_t direction;
  Extent hidden;
  Tensor recurrence; ///< [hidden, gates * hidden]
  Tensor bias;       ///< the part of the recurrent bias that could not join the input's
  ArrayRef<Activation> activations;

  Tensor gate(const Tensor &all, int64_t index, int64_t count = 1) const {
    return slice(all, -1, index * hidden, count * hidden);
  }

  Tensor activate(size_t which, const Tensor &x) const {
    if (!node.has("clip"))
      return activations[which](x);
    double bound = node.real("clip");
    return activations[which](map(x, [&](Expr it) { return clamp(it, -bound, bound); }));
  }
};

/// A kind of layer. `step` takes the input times its weights, with the bias added.
struct Layer {
  int64_t gates, states;
  std::vector<StringRef> activations;
  State (*step)(const Cell &cell, const Tensor &projected, const State &state);
};

State plainStep(const Cell &cell, const Tensor &projected, const State &state) {
  return {cell.activate(0, matmul(state[0], cell.recurrence) + projected)};
}

State gruStep(const Cell &cell, const Tensor &projected, const State &state) {
  const Tensor &old = state[0];
  bool linearFirst = cell.node.flag("linear_before_reset");
  Tensor recurrent = matmul(old, linearFirst ? cell.recurrence : cell.gate(cell.recurrence, 0, 2));
  Tensor gates = cell.activate(0, cell.gate(recurrent, 0, 2) + cell.gate(projected, 0, 2));
  Tensor update = cell.gate(gates, 0), reset = cell.gate(gates, 1);
  Tensor memory = linearFirst ? plus(cell.gate(recurrent, 2), cell.bias) * reset
                              : matmul(old * reset, cell.gate(cell.recurrence, 2));
  Tensor candidate = cell.activate(1, memory + cell.gate(projected, 2));
  return {map(update, candidate, old,
              [](Expr z, Expr fresh, Expr kept) { return (1 - z) * fresh + z * kept; })};
}

State lstmStep(const Cell &cell, const Tensor &projected, const State &state) {
  Tensor gates = matmul(state[0], cell.recurrence) + projected, peepholes = cell.node.optional(7);
  auto open = [&](int64_t index, const Tensor &memory) {
    Tensor x = cell.gate(gates, index);
    return cell.activate(
        0, peepholes ? x + cell.gate(pick(peepholes, 0, cell.direction), index) * memory : x);
  };
  Tensor input = open(0, state[1]);
  Tensor forget = cell.node.flag("input_forget") ? input * -1 + 1 : open(2, state[1]);
  Tensor memory = forget * state[1] + input * cell.activate(1, cell.gate(gates, 3));
  return {open(1, memory) * cell.activations[2](memory), memory};
}

/// Those of each direction in turn. Each takes as many of the listed parameters as it has.
SmallVector<Activation> activationsOf(const Node &node, const Layer &layer, int64_t directions) {
  SmallVector<StringRef> names = node.texts("activations");
  if (names.empty())
    for (int64_t direction = 0; direction < directions; ++direction)
      llvm::append_range(names, layer.activations);
  require(names.size() >= directions * layer.activations.size(),
          "it needs {0} activations, but has {1}", directions * layer.activations.size(),
          names.size());
  SmallVector<double> alphas = node.reals("activation_alpha"),
                      betas = node.reals("activation_beta");
  SmallVector<Activation> activations;
  size_t alpha = 0, beta = 0;
  for (StringRef name : names) {
    Activation &activation = activations.emplace_back(Activation::named(name));
    if (activation.parameters > 0 && alpha < alphas.size())
      activation.alpha = alphas[alpha++];
    if (activation.parameters > 1 && beta < betas.size())
      activation.beta = betas[beta++];
  }
  return activations;
}

/// The outputs of one direction: all hidden states [time, batch, hidden], then the last `State`.
Results runDirection(const Layer &layer, Cell cell, const Tensor &x, State state, bool backwards) {
  const Node &node = cell.node;
  int64_t steps = x.extent(0).fixed();
  Extent width = layer.gates * cell.hidden;
  node.unroll(steps);
  Tensor projected = matmul(x, swapLast(pick(node.input(1), 0, cell.direction)));
  if (Tensor biases = node.optional(3)) {
    biases = reshape(pick(biases, 0, cell.direction), {2, width});
    Tensor recurrent = pick(biases, 0, 1);
    if (node.flag("linear_before_reset")) {
      cell.bias = cell.gate(recurrent, 2);
      recurrent = pad(cell.gate(recurrent, 0, 2), 0, 0, cell.hidden);
    }
    projected = plus(projected, pick(biases, 0, 0) + recurrent);
  }
  projected = broadcast(projected, {steps, x.extent(1), width});
  Tensor lengths = node.optional(4), zero = fill(node.graph(), x.type, {}, 0);
  if (lengths)
    lengths = reshape(checkBetween(lengths, 0, steps, "a sequence's length"), {x.extent(1), 1});

  std::vector<Tensor> outputs(steps);
  for (int64_t step = 0; step < steps; ++step) {
    int64_t time = backwards ? steps - 1 - step : step;
    State next = layer.step(cell, pick(projected, 0, time), state);
    outputs[time] = next[0];
    if (lengths) {
      Tensor running = mapTo(DType::Bool, lengths, [&](ArrayRef<Expr> it) { return it[0] > time; });
      outputs[time] = where(running, next[0], zero);
      for (auto [fresh, old] : llvm::zip(next, state))
        fresh = where(running, fresh, old);
    }
    state = next;
  }
  Results results = steps > 0 ? stack(outputs, 0) : cell.gate(projected, 0);
  llvm::append_range(results, state);
  return results;
}

Results unrollLayer(const Node &node, const Layer &layer) {
  bool batchFirst = node.flag("layout");
  auto timeMajor = [&](const Tensor &it) { return batchFirst ? moveAxis(it, 0, 1) : it; };
  StringRef way = node.choice("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = way == "bidirectional" ? 2 : 1;
  Tensor x = timeMajor(node.floatInput(0)), recurrence = node.input(2);
  checkRank(x, 3, "the input");
  checkRank(node.input(1), 3, "W");
  Extent hidden = node.size("hidden_size", recurrence.extent(-1).fixed());
  if (Shape wanted{directions, layer.gates * hidden, hidden};
      recurrence.shape() != ArrayRef(wanted))
    refuse("R has shape {0}, but must have {1}", toString(recurrence.shape()), toString(wanted));
  SmallVector<Activation> activations = activationsOf(node, layer, directions);

  std::vector<std::vector<Tensor>> outputs(1 + layer.states);
  for (int64_t direction = 0; direction < directions; ++direction) {
    State state;
    for (int64_t index = 0; index < layer.states; ++index) {
      Tensor given = node.optional(5 + index);
      given = given ? pick(timeMajor(given), 0, direction) : fill(node.graph(), x.type, {}, 0);
      state.push_back(broadcast(given, {x.extent(1), hidden}));
    }
    Cell cell{node,   direction,
              hidden, swapLast(pick(recurrence, 0, direction)),
              {},     ArrayRef(activations).drop_front(direction * layer.activations.size())};
    Results results = runDirection(layer, cell, x, state, way == "reverse" || direction == 1);
    for (auto [output, result] : llvm::zip(outputs, results))
      output.push_back(result);
  }
  Results results = batchFirst ? moveAxis(stack(outputs[0], 1), 2, 0) : stack(outputs[0], 1);
  for (const std::vector<Tensor> &states : llvm::drop_begin(outputs))
    results.push_back(stack(states, batchFirst));
  return results;
}

Results rnn(const Node &node) { return unrollLayer(node, {1, 1, {"Tanh"}, plainStep}); }
Results gru(const Node &node) { return unrollLayer(node, {3, 1, {"Sigmoid", "Tanh"}, gruStep}); }

Results lstm(const Node &node) {
  return unrollLayer(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep});
}

/// Each head's state is a matrix from keys to values, which every step decays and adds to.
Results linearAttention(const Node &node) {
  StringRef rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  int64_t keyHeads = node.size("kv_num_heads"), queryHeads = node.size("q_num_heads");
  int64_t heads = node.integer("v_num_heads", 0) == 0 ? keyHeads : node.size("v_num_heads");
  queryHeads = std::max(queryHeads, heads);
  Tensor query = shareHeads(splitHeads(node.floatInput(0), node.size("q_num_heads")), queryHeads);
  Tensor key = shareHeads(splitHeads(node.input(1), keyHeads), heads);
  Tensor value = splitHeads(node.input(2), heads), past = node.optional(3);
  Tensor decay =
      rule.starts_with("gated") ? map(splitHeads(node.floatInput(4), heads), exp) : Tensor();
  Tensor rate =
      rule.ends_with("delta") ? splitHeads(node.input(5), node.input(5).extent(-1)) : Tensor();
  Tensor state = broadcast(past ? past : fill(node.graph(), query.type, {}, 0),
                           {query.extent(0), heads, key.extent(3), value.extent(3)});
  int64_t steps = query.extent(2).fixed();
  node.unroll(steps);
  std::vector<Tensor> outputs{slice(shareHeads(value, queryHeads), 2, 0, 0)};
  std::vector<Tensor> states{slice(unsqueeze(state, 1), 1, 0, 0)};
  for (int64_t time = 0; time < steps; ++time) {
    auto now = [&](const Tensor &x) { return slice(x, 2, time, 1); };
    state = decay ? state * swapLast(now(decay)) : state;
    Tensor written = rate ? (now(value) - matmul(now(key), state)) * now(rate) : now(value);
    state = state + swapLast(now(key)) * written;
    outputs.push_back(scoresOf(node, now(query), swapLast(state)));
    states.push_back(unsqueeze(state, 1));
  }
  return {joinHeads(concat(outputs, 2)), state, concat(states, 1)};
}

} // namespace

Family recurrentOperators() {
  StringRef note = "Unrolled.";
  return {"Recurrent layers",
          {{"GRU", gru, "", note},
           {"LSTM", lstm, "", note},
           {"LinearAttention", linearAttention, "", note},
           {"RNN", rnn, "", note}}};
}

} // namespace tenon::onnx
