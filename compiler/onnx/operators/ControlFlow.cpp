// Branches and loops.
#include "ir/ControlFlow.h"
#include "compiler/onnx/Schema.pb.h"
#include "compiler/onnx/flow/Draft.h"
#include "compiler/onnx/flow/Loops.h"
#include "compiler/onnx/flow/Sequence.h"
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/sizes/Symbols.h"
#include "ir/Layout.h"

namespace tenon::onnx {
namespace {

/// One side of an If, or why it cannot be built.
struct Branch {
  Results results;
  std::vector<Tensor> tensors; ///< the results, with each sequence's items in its place
  Callee callee;
  std::optional<Refusal> refusal;

  Branch(const Node &node, StringRef name) {
    try {
      Draft draft(node.graph());
      results = node.call(name, {});
      for (const Tensor &result : results)
        llvm::append_range(tensors, result.items ? result.items->listed() : std::vector{result});
      require(llvm::all_of(tensors, [](const Tensor &it) { return bool(it); }),
              "an output is missing");
      callee = draft.finish(tensors);
    } catch (const Refusal &caught) {
      if (caught.isFinal)
        throw;
      refusal = caught;
    }
  }
};

/// Whether the branches' results can be the same tensors, but for their extents.
bool haveOneForm(const Branch &a, const Branch &b) {
  require(a.results.size() == b.results.size(), "its branches give {0} and {1} outputs",
          a.results.size(), b.results.size());
  auto lengthOf = [](const Tensor &it) { return it.items ? it.items->length() : -1; };
  return llvm::equal(llvm::map_range(a.results, lengthOf), llvm::map_range(b.results, lengthOf)) &&
         llvm::equal(a.tensors, b.tensors,
                     [](const Tensor &x, const Tensor &y) { return x.rank() == y.rank(); });
}

/// Fails any run that would take the other branch, for `reason`, and builds this one in place.
Results onlyBranch(const Node &node, const Tensor &condition, bool isThen, StringRef reason) {
  Extent test = sizeFrom(condition, "the condition", {.max = 1, .typical = isThen});
  // Nothing is learnt from this, since a bound on an input would hide the reason.
  {
    llvm::SaveAndRestore conditional(node.graph().isConditional, true);
    require(node.graph(), isEqual(test, isThen), "it takes its {0} branch, but {1}",
            StringRef(isThen ? "else" : "then"), reason);
  }
  return node.call(isThen ? "then_branch" : "else_branch", {});
}

Type joinedType(const Branch &a, const Branch &b, size_t index) {
  const Tensor &x = a.tensors[index], &y = b.tensors[index];
  checkSameType(x, y);
  Shape shape;
  for (auto [one, other] : llvm::zip(x.shape(), y.shape())) {
    SizeRange range{std::min(one.lowest(), other.lowest()),
                    std::max(one.highest(), other.highest()),
                    std::max(one.typical(), other.typical())};
    shape.push_back(one == other && !a.callee.owns(one) ? one
                                                        : newSymbol(*x.graph, "length", range));
  }
  return withShape(x.value, shape);
}

Results bothBranches(Graph &graph, const Tensor &condition, std::optional<Extent> test,
                     const Branch &a, const Branch &b) {
  auto types = llvm::map_to_vector(llvm::seq(a.tensors.size()),
                                   [&](size_t index) { return joinedType(a, b, index); });
  SmallVector<Value> inputs = inputsOf(graph, {a.callee, b.callee});
  mlir::FlatSymbolRefAttr ifTrue = outline(graph, a.callee, inputs, "then");
  auto op = BranchOp::create(graph.builder, graph.location, types, test ? Value() : condition.value,
                             test ? ExtentAttr::get(graph.builder.getContext(), *test) : nullptr,
                             inputs, ifTrue, outline(graph, b.callee, inputs, "else"));
  std::vector<Tensor> tensors;
  for (auto [like, value] : llvm::zip_equal(a.tensors, op.getOutputs()))
    tensors.push_back(like.with(value));
  Results results;
  ArrayRef<Tensor> rest = tensors;
  for (const Tensor &like : a.results) {
    size_t count = like.items ? like.items->length().fixed() : 1;
    results.push_back(like.items ? Sequence::of(rest.take_front(count)).in(graph) : rest[0]);
    rest = rest.drop_front(count);
  }
  return results;
}

bool followsFromInputs(const Graph &graph, Extent extent) {
  SmallVector<Extent> symbols;
  extent.collectSymbols(symbols);
  return llvm::all_of(symbols, [&](Extent it) { return graph.symbols.isOfInput(it); });
}

/// Whether `a` gives the one tensor that `b` gives, less an axis.
bool isSqueeze(const Branch &a, const Branch &b) {
  return a.tensors.size() == 1 && b.tensors.size() == 1 &&
         a.tensors[0].rank() + 1 == b.tensors[0].rank() &&
         rootOf(a.tensors[0].value) == rootOf(b.tensors[0].value);
}

Results branch(const Node &node) {
  Tensor condition = asCondition(node.input(0));
  std::optional<Extent> test = formulasOf(condition)[0];
  if (test && test->isFixed())
    return node.call(*test != 0 ? "then_branch" : "else_branch", {});
  Branch a(node, "then_branch"), b(node, "else_branch");
  if (a.refusal && b.refusal)
    throw *a.refusal;
  if (const std::optional<Refusal> &refusal = a.refusal ? a.refusal : b.refusal)
    return onlyBranch(node, condition, !a.refusal, "that cannot be compiled: " + refusal->text);
  if (haveOneForm(a, b))
    return bothBranches(node.graph(), condition, test, a, b);
  if (!test || !(followsFromInputs(node.graph(), *test) || isSqueeze(a, b)))
    node.graph().refuseUnknown(condition.value);
  // This is how PyTorch writes the squeeze of an axis that it has seen to be 1.
  return onlyBranch(node, condition, true,
                    "the ranks of that differ from the other's. Fix the sizes that decide between "
                    "them with dims=");
}

/// Exporters write the largest integer for a loop that only its condition ends.
std::optional<Extent> tripsOf(const Tensor &count, bool hasCondition) {
  if (!count)
    return std::nullopt;
  if (isKnown(count) && knownInteger(count) > largestSize)
    return std::nullopt;
  if (std::optional<Extent> formula = formulasOf(reshape(count, {}))[0])
    return maximum(*formula, 0);
  Tensor clamped = map(castTo(count, DType::Int64), [&](Expr it) {
    return hasCondition ? clamp(it, 0, largestSize) : maximum(it, 0);
  });
  return sizeFrom(clamped, "the trip count");
}

/// Splits what a subgraph gave: after `skipped` come `carried` values, and then the scan outputs.
Trip tripOf(ArrayRef<Tensor> results, size_t skipped, size_t carried) {
  require(results.size() >= skipped + carried, "its body gives {0} outputs, but needs at least {1}",
          results.size(), skipped + carried);
  return {results.slice(skipped, carried), results.drop_front(skipped + carried)};
}

/// `scalar` for the input `index` of a Loop's body: a vector, if the body declares one.
Tensor asDeclared(const Node &node, int index, const Tensor &scalar) {
  const proto::AttributeProto *body = node.attribute("body");
  bool isVector = body && index < body->g().input_size() &&
                  body->g().input(index).type().tensor_type().shape().dim_size() == 1;
  return isVector ? unsqueeze(scalar, 0) : scalar;
}

Results loop(const Node &node) {
  Graph &graph = node.graph();
  Tensor given = node.optional(1);
  auto body = [&](Extent counter, ArrayRef<Tensor> carried) {
    Results arguments{asDeclared(node, 0, scalarOf(graph, counter)),
                      asDeclared(node, 1, fill(graph, DType::Bool, {}, 1))};
    llvm::append_range(arguments, carried);
    Results results = node.call("body", arguments);
    Trip trip = tripOf(results, 1, carried.size());
    trip.again = given ? asCondition(results[0]) : Tensor();
    return trip;
  };
  std::vector<Tensor> results =
      build(graph, {tripsOf(node.optional(0), bool(given)), given ? asCondition(given) : Tensor(),
                    node.operands().drop_front(std::min<size_t>(node.operands().size(), 2)), body});
  return Results(results.begin(), results.end());
}

int64_t entryOf(ArrayRef<int64_t> list, size_t index) {
  return index < list.size() ? list[index] : 0;
}

std::vector<Tensor> scanSteps(const Node &node, ArrayRef<Tensor> inputs,
                              ArrayRef<int64_t> backwards) {
  auto count = static_cast<size_t>(node.size("num_scan_inputs"));
  require(count <= inputs.size(), "it scans {0} inputs, but has {1}", count, inputs.size());
  Integers axes = node.integers("scan_input_axes", Integers());
  std::vector<Tensor> lines;
  for (auto [index, input] : llvm::enumerate(inputs.take_back(count))) {
    lines.push_back(moveAxis(input, entryOf(axes, index), 0));
    require(node.graph(), isEqual(lines.back().extent(0), lines[0].extent(0)),
            "its scanned inputs have lengths {0} and {1}", lines[0].extent(0),
            lines.back().extent(0));
  }
  Extent steps = lines[0].extent(0);
  auto body = [&](Extent step, ArrayRef<Tensor> state) {
    std::vector<Tensor> arguments = state;
    for (auto [index, line] : llvm::enumerate(lines))
      arguments.push_back(pick(line, 0, entryOf(backwards, index) ? steps - 1 - step : step));
    return tripOf(node.call("body", arguments), 0, state.size());
  };
  std::vector<Tensor> results =
      build(node.graph(), {.trips = steps, .initial = inputs.drop_back(count), .body = body});

  axes = node.integers("scan_output_axes", Integers());
  Integers reversed = node.integers("scan_output_directions", Integers());
  for (auto [index, all] : llvm::enumerate(llvm::drop_begin(results, inputs.size() - count)))
    all = moveAxis(entryOf(reversed, index) ? reverse(all, 0) : all, 0, entryOf(axes, index));
  return results;
}

/// In opset 8, everything has a batch dimension first.
std::vector<Tensor> scanBatches(const Node &node) {
  require(!node.optional(0), "sequence lengths are not supported");
  Extent batches = node.input(1).extent(0);
  std::vector<Tensor> inputs;
  for (size_t index = 1; index < node.operands().size(); ++index)
    inputs.push_back(conform(node.input(index), 0, batches, "each input"));
  auto body = [&](Extent batch, ArrayRef<Tensor>) {
    auto own = llvm::map_to_vector<4>(inputs, [&](const Tensor &it) { return pick(it, 0, batch); });
    return Trip{.scanned = scanSteps(node, own, node.integers("directions", Integers()))};
  };
  return build(node.graph(), {.trips = batches, .body = body});
}

Results scan(const Node &node) {
  std::vector<Tensor> results =
      node.opset() < 9
          ? scanBatches(node)
          : scanSteps(node, node.inputs(), node.integers("scan_input_directions", Integers()));
  return Results(results.begin(), results.end());
}

} // namespace

Family controlFlowOperators() {
  return {"Control flow",
          {{"If", branch, "", "The branches' outputs must have equal ranks."},
           {"Loop", loop, "", "A carried value keeps its rank after the first trip."},
           {"Scan", scan}}};
}

} // namespace tenon::onnx
