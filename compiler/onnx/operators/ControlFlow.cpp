// Branches and loops. They are inlined and unrolled, so the function stays a straight list.
#include "compiler/onnx/operators/Operators.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tenon::onnx {
namespace {

Tensor asCondition(const Tensor &x) {
  require(bool(x.value), "a condition must be a tensor");
  return castTo(reshape(x, {}), DType::Bool);
}

/// Builds a subgraph that always runs, but whose checks count only if `condition` holds.
Results speculate(const Node &node, StringRef name, ArrayRef<Tensor> arguments,
                  const Tensor &condition) {
  Tensor &taken = node.graph().taken;
  llvm::SaveAndRestore<Tensor> restore(taken, taken ? taken * condition : condition);
  return node.call(name, arguments);
}

/// Picks between two lists of tensors at run time, which takes equal shapes.
Results choose(const Tensor &condition, ArrayRef<Tensor> ifTrue, ArrayRef<Tensor> ifFalse) {
  require(ifTrue.size() == ifFalse.size(), "its branches give {0} and {1} outputs", ifTrue.size(),
          ifFalse.size());
  Results results;
  for (auto [a, b] : llvm::zip(ifTrue, ifFalse)) {
    if (!a.value || !b.value || a.shape() != b.shape())
      condition.graph->refuseUnknown(condition.value);
    results.push_back(where(condition, a, b));
  }
  return results;
}

Results branch(const Node &node) {
  Tensor condition = asCondition(node.input(0));
  if (isKnown(condition))
    return node.call(knownInteger(condition) ? "then_branch" : "else_branch", {});
  Results ifTrue = speculate(node, "then_branch", {}, condition);
  Tensor opposite = map(condition, isFalse);
  return choose(condition, ifTrue, speculate(node, "else_branch", {}, opposite));
}

/// What a loop's body gives at each step besides its state.
class Scanned {
public:
  /// Keeps the tensors after the first `states`, and drops them from `results`.
  void take(Results &results, size_t states) {
    require(results.size() >= states, "its body gives {0} outputs, but needs at least {1}",
            results.size(), states);
    outputs_.resize(results.size() - states);
    for (auto [output, result] : llvm::zip(outputs_, llvm::drop_begin(results, states))) {
      require(bool(result.value), "a scan output must be a tensor");
      output.push_back(result);
    }
    results.resize(states);
  }

  /// Makes each a list of no steps, for a body that was built only to learn its shapes.
  void empty() { isEmpty_ = true; }

  void appendTo(Results &results, ArrayRef<int64_t> axes = {},
                ArrayRef<int64_t> backwards = {}) const {
    for (auto [index, steps] : llvm::enumerate(outputs_)) {
      int64_t axis = index < axes.size() ? axes[index] : 0;
      Tensor all = stack(steps, axis);
      if (index < backwards.size() && backwards[index])
        all = reverse(all, axis);
      results.push_back(isEmpty_ ? slice(all, axis, 0, 0) : all);
    }
  }

private:
  std::vector<std::vector<Tensor>> outputs_;
  bool isEmpty_ = false;
};

Results loop(const Node &node) {
  Graph &graph = node.graph();
  Tensor count = node.optional(0), given = node.optional(1);
  require(count || given, "it has neither a trip count nor a condition, and would never end");
  Tensor always = fill(graph, DType::Bool, {}, 1), running = given ? asCondition(given) : always;
  ArrayRef<Tensor> initial =
      node.operands().drop_front(std::min<size_t>(node.operands().size(), 2));
  Results state(initial.begin(), initial.end());
  int64_t steps = count ? knownInteger(count) : INT64_MAX;
  bool scans = node.outputCount() > state.size();
  Scanned scanned;

  // Gives the next condition and state.
  auto iterate = [&](int64_t step, const Tensor &condition) {
    Results arguments{reshape(constant(graph, step), {}), always};
    llvm::append_range(arguments, state);
    Results results =
        condition ? speculate(node, "body", arguments, condition) : node.call("body", arguments);
    scanned.take(results, 1 + state.size());
    return results;
  };
  int64_t step = 0;
  for (; step < steps; ++step) {
    // Steps after the condition fails can be computed and dropped, if their number is bounded and
    // decides no shape.
    bool isOpen = !isKnown(running) && steps <= limits::steps && !scans;
    if (!isOpen && !knownInteger(running))
      break;
    require(step < limits::steps, "it is unrolled, and passes the limit of {0} steps",
            limits::steps);
    Results results = iterate(step, isOpen ? running : Tensor());
    Results next(results.begin() + 1, results.end());
    state = isOpen ? choose(running, next, state) : next;
    if (given)
      running = isOpen ? running * asCondition(results[0]) : asCondition(results[0]);
  }
  if (step == 0 && scans) {
    iterate(0, fill(graph, DType::Bool, {}, 0));
    scanned.empty();
  }
  scanned.appendTo(state);
  return state;
}

Results scanSteps(const Node &node, ArrayRef<Tensor> inputs, ArrayRef<int64_t> backwards) {
  auto count = static_cast<size_t>(node.size("num_scan_inputs"));
  require(count <= inputs.size(), "it scans {0} inputs, but has {1}", count, inputs.size());
  Results state(inputs.begin(), inputs.end() - count);
  Integers axes = node.integers("scan_input_axes", Integers(count, 0));
  std::vector<Tensor> lines;
  for (auto [index, input] : llvm::enumerate(inputs.take_back(count))) {
    Tensor line = moveAxis(input, index < axes.size() ? axes[index] : 0, 0);
    lines.push_back(index < backwards.size() && backwards[index] ? reverse(line, 0) : line);
    require(line.extent(0) == lines[0].extent(0), "its scanned inputs have lengths {0} and {1}",
            lines[0].extent(0), line.extent(0));
  }
  int64_t steps = lines[0].extent(0).fixed();
  node.unroll(steps);
  Scanned scanned;
  if (steps == 0)
    scanned.empty();
  for (int64_t step = 0; step < std::max<int64_t>(steps, 1); ++step) {
    Results arguments = state;
    for (const Tensor &line : lines)
      arguments.push_back(pick(steps == 0 ? pad(line, 0, 0, 1) : line, 0, step));
    Results results = node.call("body", arguments);
    scanned.take(results, state.size());
    state = steps == 0 ? state : results;
  }
  scanned.appendTo(state, node.integers("scan_output_axes", Integers()),
                   node.integers("scan_output_directions", Integers()));
  return state;
}

/// In opset 8, everything has a batch dimension first.
Results scanBatches(const Node &node) {
  require(!node.optional(0), "sequence lengths are not supported");
  int64_t batches = node.input(1).extent(0).fixed();
  node.unroll(batches);
  Scanned scanned;
  for (int64_t batch = 0; batch < batches; ++batch) {
    std::vector<Tensor> inputs;
    for (size_t index = 1; index < node.operands().size(); ++index)
      inputs.push_back(pick(node.input(index), 0, batch));
    Results results = scanSteps(node, inputs, node.integers("directions", Integers()));
    scanned.take(results, 0);
  }
  Results results;
  scanned.appendTo(results);
  return results;
}

Results scan(const Node &node) {
  return node.opset() < 9
             ? scanBatches(node)
             : scanSteps(node, node.inputs(), node.integers("scan_input_directions", Integers()));
}

} // namespace

Family controlFlowOperators() {
  return {"Control flow",
          {{"If", branch, "",
            "With a condition from the data, both branches run, and must give equal shapes."},
           {"Loop", loop, "M",
            "Unrolled. A condition from the data needs M, and rules out scan outputs."},
           {"Scan", scan, "", "Unrolled."}}};
}

} // namespace tenon::onnx
