// Recurrent layers. The input's projection is one matmul for all steps, and the steps are a loop of
// two kernels: the state's projection, and all the gates.
#include "compiler/onnx/operators/Recurrent.h"

#include "compiler/onnx/flow/Loops.h"
#include "compiler/onnx/operators/Activations.h"
#include "compiler/onnx/operators/LinearAttention.h"
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

/// The hidden state, and for an LSTM the cell state, each [batch, hidden].
using State = std::vector<Tensor>;

/// The elementwise end of a step: the next state, from an element of each operand.
struct Gates {
  std::vector<Tensor> operands;
  std::function<SmallVector<Expr>(ArrayRef<Expr>)> formula;
};

/// One direction of a layer.
struct Cell {
  const Node &node;
  Projection project;
  int64_t direction;
  Extent hidden;
  ArrayRef<Activation> activations;
  std::optional<double> clip;
  Tensor bias; ///< the part of the recurrent bias that could not join the input's

  Tensor recur(const Tensor &x) const { return project(x, recurrentWeights, direction); }

  Tensor gate(const Tensor &all, int64_t index, int64_t count = 1) const {
    return slice(all, -1, index * hidden, count * hidden);
  }

  Expr activateUnclipped(size_t which, Expr x) const {
    return activations[which].formula(x, activations[which].alpha, activations[which].beta);
  }

  Expr activate(size_t which, Expr x) const {
    return activateUnclipped(which, clip ? clamp(x, -*clip, *clip) : x);
  }
};

/// A kind of layer. `step` takes the input times its weights, with the bias added.
struct Layer {
  int64_t gates, states;
  std::vector<StringRef> activations;
  Gates (*step)(const Cell &cell, const Tensor &projected, ArrayRef<Tensor> state);
};

Gates plainStep(const Cell &cell, const Tensor &projected, ArrayRef<Tensor> state) {
  return {{cell.recur(state[0]) + projected},
          [&cell](ArrayRef<Expr> it) { return SmallVector<Expr>{cell.activate(0, it[0])}; }};
}

Expr blend(Expr update, Expr fresh, Expr kept) { return (1 - update) * fresh + update * kept; }

/// The reset gate scales the state before its last product, which takes two more kernels.
Gates gruStepResetFirst(const Cell &cell, const Tensor &projected, const Tensor &old) {
  Tensor recurrence = swapLast(pick(cell.node.input(recurrentWeights), 0, cell.direction));
  Tensor gates = map(matmul(old, cell.gate(recurrence, 0, 2)) + cell.gate(projected, 0, 2),
                     [&](Expr x) { return cell.activate(0, x); });
  Tensor candidate =
      matmul(old * cell.gate(gates, 1), cell.gate(recurrence, 2)) + cell.gate(projected, 2);
  return {{cell.gate(gates, 0), candidate, old}, [&cell](ArrayRef<Expr> it) {
            return SmallVector<Expr>{blend(it[0], cell.activate(1, it[1]), it[2])};
          }};
}

Gates gruStep(const Cell &cell, const Tensor &projected, ArrayRef<Tensor> state) {
  if (!cell.node.flag("linear_before_reset"))
    return gruStepResetFirst(cell, projected, state[0]);
  Tensor recurrent = plus(cell.recur(state[0]), cell.bias);
  std::vector<Tensor> operands;
  for (int64_t index = 0; index < 3; ++index)
    llvm::append_values(operands, cell.gate(recurrent, index), cell.gate(projected, index));
  operands.push_back(state[0]);
  return {operands, [&cell](ArrayRef<Expr> it) {
            Expr update = cell.activate(0, it[0] + it[1]), reset = cell.activate(0, it[2] + it[3]);
            return SmallVector<Expr>{blend(update, cell.activate(1, it[4] * reset + it[5]), it[6])};
          }};
}

Gates lstmStep(const Cell &cell, const Tensor &projected, ArrayRef<Tensor> state) {
  enum Operand : int64_t { Input, Output, Forget, Fresh, Memory, Peepholes };
  Tensor gates = cell.recur(state[0]) + projected;
  std::vector<Tensor> operands;
  for (Operand index : {Input, Output, Forget, Fresh})
    operands.push_back(cell.gate(gates, index));
  operands.push_back(state[1]);
  if (Tensor peepholes = cell.node.optional(7))
    llvm::append_range(operands,
                       split(pick(peepholes, 0, cell.direction), -1, Shape(3, cell.hidden)));
  return {operands, [&cell, isCoupled = cell.node.flag("input_forget")](ArrayRef<Expr> it) {
            auto open = [&](int64_t gate, Expr memory) {
              bool peeps = it.size() > Peepholes;
              return cell.activate(0, peeps ? it[gate] + it[Peepholes + gate] * memory : it[gate]);
            };
            Expr input = open(Input, it[Memory]);
            Expr forget = isCoupled ? 1 - input : open(Forget, it[Memory]);
            Expr memory = forget * it[Memory] + input * cell.activate(1, it[Fresh]);
            Expr output = open(Output, memory);
            return SmallVector<Expr>{output * cell.activateUnclipped(2, memory), memory};
          }};
}

/// Runs `gates` in one kernel, which writes the next state and the step's output. Rows whose
/// sequence has ended by `time` keep their state, and give zeros.
Trip finishStep(const Gates &gates, ArrayRef<Tensor> state, const Tensor &lengths, Extent time) {
  Shape shape(state[0].shape());
  std::vector<Tensor> tables = gates.operands;
  if (lengths) {
    llvm::append_range(tables, state);
    tables.push_back(lengths);
  }
  for (Tensor &table : tables)
    table = broadcast(table, shape);
  SmallVector<ResultType> types(state.size() + 1, {state[0].type, shape});
  SmallVector<Tensor, 2> results = program(shape, tables, types, [&](const Body &body) {
    SmallVector<Expr> position = positionIn(body, 2), elements;
    for (Value table : ArrayRef(body.tables).take_front(tables.size()))
      elements.push_back(body.read(table, position));
    SmallVector<Expr> next = gates.formula(ArrayRef(elements).take_front(gates.operands.size()));
    next.push_back(next[0]);
    if (lengths) {
      Expr running = std::exchange(elements.back(), next[0].like(0)) > time;
      for (auto [fresh, old] : llvm::zip(next, llvm::drop_begin(elements, gates.operands.size())))
        fresh = select(running, fresh, old);
    }
    for (auto [element, result] : llvm::zip(next, llvm::drop_begin(body.tables, tables.size())))
      body.write(element, result, position);
  });
  return {ArrayRef(results).drop_back(), {results.back()}};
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

/// The last `State` of one direction, and then all its hidden states [time, batch, hidden].
std::vector<Tensor> runDirection(const Layer &layer, Cell cell, const Tensor &x, const State &state,
                                 bool backwards) {
  const Node &node = cell.node;
  Extent steps = x.extent(0), width = layer.gates * cell.hidden;
  Tensor projected = conform(cell.project(x, inputWeights, cell.direction), -1, width, "X times W");
  if (Tensor biases = node.optional(3)) {
    biases = reshape(pick(biases, 0, cell.direction), {2, width});
    Tensor recurrent = pick(biases, 0, 1);
    if (node.flag("linear_before_reset")) {
      cell.bias = pad(cell.gate(recurrent, 2), 0, 2 * cell.hidden, 0);
      recurrent = pad(cell.gate(recurrent, 0, 2), 0, 0, cell.hidden);
    }
    projected = plus(projected, pick(biases, 0, 0) + recurrent);
  }
  Tensor lengths = node.optional(4);
  if (lengths)
    lengths = reshape(checkBetween(lengths, 0, steps, "a sequence's length"), {x.extent(1), 1});

  auto step = [&](Extent counter, ArrayRef<Tensor> before) {
    Extent time = backwards ? steps - 1 - counter : counter;
    return finishStep(layer.step(cell, pick(projected, 0, time), before), before, lengths, time);
  };
  std::vector<Tensor> results =
      build(node.graph(), {.trips = steps, .initial = state, .body = step});
  if (backwards)
    results.back() = reverse(results.back(), 0);
  return results;
}

Results runLayer(const Node &node, const Layer &layer, Extent hidden, Projection project) {
  bool batchFirst = node.flag("layout");
  auto timeMajor = [&](const Tensor &it) { return batchFirst ? moveAxis(it, 0, 1) : it; };
  StringRef way = node.choice("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = way == "bidirectional" ? 2 : 1;
  checkRank(node.input(0), 3, "the input");
  Tensor x = timeMajor(node.floatInput(0));
  SmallVector<Activation> activations = activationsOf(node, layer, directions);
  std::optional<double> clip = node.has("clip") ? std::optional(node.real("clip")) : std::nullopt;

  std::vector<std::vector<Tensor>> outputs(layer.states + 1);
  for (int64_t direction = 0; direction < directions; ++direction) {
    State state;
    for (int64_t index = 0; index < layer.states; ++index) {
      Tensor given = node.optional(5 + index);
      given = given ? pick(timeMajor(given), 0, direction) : fill(node.graph(), x.type, {}, 0);
      checkSameType(x, given);
      state.push_back(broadcast(given, {x.extent(1), hidden}));
    }
    auto own = ArrayRef(activations).drop_front(direction * layer.activations.size());
    Cell cell{node, project, direction, hidden, own, clip};
    for (auto [output, result] : llvm::zip_equal(
             outputs, runDirection(layer, cell, x, state, way == "reverse" || direction == 1)))
      output.push_back(result);
  }
  Tensor all = stack(outputs.back(), 1);
  Results results = batchFirst ? moveAxis(all, 2, 0) : all;
  for (const std::vector<Tensor> &states : ArrayRef(outputs).drop_back())
    results.push_back(stack(states, batchFirst));
  return results;
}

Results floatLayer(const Node &node, const Layer &layer) {
  Tensor recurrence = node.input(recurrentWeights);
  checkRank(node.input(inputWeights), 3, "W");
  checkRank(recurrence, 3, "R");
  Extent hidden = node.has("hidden_size") ? node.size("hidden_size") : recurrence.extent(-1);
  int64_t directions = node.text("direction", "") == "bidirectional" ? 2 : 1;
  conform(recurrence, {directions, layer.gates * hidden, hidden}, "R");
  return runLayer(node, layer, hidden, [&](const Tensor &x, size_t weights, int64_t direction) {
    return matmul(x, swapLast(pick(node.input(weights), 0, direction)));
  });
}

Layer lstmLayer() { return {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep}; }

Results rnn(const Node &node) { return floatLayer(node, {1, 1, {"Tanh"}, plainStep}); }
Results gru(const Node &node) { return floatLayer(node, {3, 1, {"Sigmoid", "Tanh"}, gruStep}); }
Results lstm(const Node &node) { return floatLayer(node, lstmLayer()); }

} // namespace

Results lstmWith(const Node &node, Projection project) {
  return runLayer(node, lstmLayer(), node.size("hidden_size"), project);
}

Family recurrentOperators() {
  return {"Recurrent layers",
          {{"GRU", gru}, {"LSTM", lstm}, {"LinearAttention", linearAttention}, {"RNN", rnn}}};
}

} // namespace tenon::onnx
