#include "compiler/onnx/state/Ties.h"

#include "compiler/onnx/ModelFile.h"
#include "compiler/onnx/Order.h"
#include "compiler/onnx/sizes/Broadcasting.h"
#include "compiler/onnx/sizes/Symbols.h"
#include "ir/State.h"

#include "llvm/ADT/StringExtras.h"

namespace tenon::onnx {
namespace {

std::string listed(ArrayRef<StringRef> names) {
  constexpr size_t mostShown = 8;
  return "'" + llvm::join(names.take_front(mostShown), "', '") +
         (names.size() > mostShown ? "', ..." : "'");
}

/// Older exporters list each weight as an input too.
SmallVector<StringRef> inputNames(const proto::GraphProto &graph) {
  llvm::DenseSet<StringRef> weights;
  for (const proto::TensorProto &weight : graph.initializer())
    weights.insert(weight.name());
  for (const proto::SparseTensorProto &weight : graph.sparse_initializer())
    weights.insert(weight.values().name());
  SmallVector<StringRef> names;
  for (const proto::ValueInfoProto &input : graph.input())
    if (!weights.contains(input.name()))
      names.push_back(input.name());
  return names;
}

/// The output that exporters pair with a cache, or an empty name for an encoder's keys or values
/// that have none. Null if `input` is no cache.
std::optional<StringRef> presentOf(StringRef input, ArrayRef<StringRef> outputs) {
  SmallVector<std::string> candidates;
  for (StringRef past : {"past_key_values", "past"})
    if (auto [before, after] = input.split(past); input.contains(past))
      candidates.push_back((before + "present" + after).str());
  if (input.contains("cache"))
    for (StringRef prefix : {"present_", "updated_", "new_"})
      candidates.push_back((prefix + input).str());
  for (StringRef output : outputs)
    if (llvm::is_contained(candidates, output))
      return output;
  if (input.starts_with("past") && (input.contains("encoder") || input.contains("cross")))
    return "";
  return std::nullopt;
}

void checkFeedsBack(FuncOp function, unsigned argument, unsigned result) {
  auto textOf = [](mlir::DictionaryAttr port, StringRef name) {
    return port.getAs<mlir::StringAttr>(name).getValue();
  };
  mlir::DictionaryAttr input = function.getArgAttrDict(argument),
                       output = function.getResultAttrDict(result);
  ArrayRef<Extent> before = shapeOf(function.getArgument(argument)),
                   after = shapeOf(function.getResultTypes()[result]);
  auto canBeEqual = [&](Extent a, Extent b) {
    return a == b || a.isOpen() || b.isOpen() || productOf(after) == 0;
  };
  require(textOf(input, port::dtype) == textOf(output, port::dtype) &&
              llvm::equal(before, after, canBeEqual),
          "output '{0}' is {1}{2}, so it cannot become input '{3}', which is {4}{5}",
          textOf(output, port::name), textOf(output, port::dtype), toString(after),
          textOf(input, port::name), textOf(input, port::dtype), toString(before));
}

/// A size of the state that is broadcast against another is that other from the first run on. This
/// ties the batch of a model that names none of its dimensions.
void learnBatch(Graph &graph, Value argument, unsigned result) {
  for (mlir::OpOperand *next : finalValuesOf(graph.function, result))
    for (auto [before, after] : llvm::zip(shapeOf(argument), shapeOf(next->get())))
      if (Shape parts = broadcastParts(after); llvm::is_contained(parts, before))
        for (Extent other : parts)
          graph.symbols.learn(isEqual(before, other));
}

} // namespace

Ties::Ties(const proto::GraphProto &graph, const ImportOptions &options)
    : outputs_(llvm::to_vector_of<StringRef>(options.outputs)) {
  SmallVector<StringRef> inputs = inputNames(graph), all = outputNames(graph);
  for (const auto &[input, output] : options.state.ties) {
    require(llvm::is_contained(inputs, input),
            "the state names the input '{0}', but the model's inputs are {1}", input,
            listed(inputs));
    require(output.empty() || llvm::is_contained(all, output),
            "the state names the output '{0}', but the model's outputs are {1}", output,
            listed(all));
    require(!options.constants.contains(input), "input '{0}' cannot be both state and a constant",
            input);
  }
  for (StringRef input : inputs) {
    if (auto given = options.state.ties.find(input.str()); given != options.state.ties.end())
      ties_.push_back({input, given->second});
    else if (options.state.tiesCaches && !options.constants.contains(input.str()))
      if (std::optional<StringRef> output = presentOf(input, all))
        ties_.push_back({input, *output});
  }
  require(!options.state.tiesCaches || !ties_.empty(),
          "the model has no cache, such as an input 'past_key_values.0.key' with an output "
          "'present.0.key'; its inputs are {0}. Tie one to an output with --state INPUT=OUTPUT, or "
          "state={{'INPUT': 'OUTPUT'}",
          listed(inputs));

  if (options.outputs.empty())
    llvm::copy_if(all, std::back_inserter(outputs_), [&](StringRef name) {
      return llvm::none_of(ties_, [&](const Tie &tie) { return tie.output == name; });
    });
  for (const Tie &tie : ties_)
    outputs_.push_back(tie.output.empty() ? tie.input : tie.output);
}

void Ties::order(InputShapes &shapes) const {
  for (const Tie &tie : ties_) {
    auto found =
        llvm::find_if(shapes, [&](const auto &entry) { return tie.input == entry.first->name(); });
    std::rotate(found, found + 1, shapes.end());
  }
}

void Ties::markInputs(Graph &graph) const {
  for (auto [state, attributes] :
       llvm::enumerate(llvm::MutableArrayRef(graph.inputAttributes).take_back(ties_.size()))) {
    mlir::NamedAttrList marked(attributes);
    marked.set(port::state, graph.builder.getI64IntegerAttr(static_cast<int64_t>(state)));
    attributes = marked.getDictionary(graph.builder.getContext());
  }
}

void Ties::markOutputs(Graph &graph) const {
  FuncOp function = graph.function;
  unsigned result = function.getNumResults() - ties_.size();
  for (int64_t state = 0; state < std::ssize(ties_); ++state, ++result) {
    mlir::BlockArgument argument = stateArgumentOf(function, state);
    checkFeedsBack(function, argument.getArgNumber(), result);
    learnBatch(graph, argument, result);
    function.setResultAttr(result, port::state, mlir::Builder(function).getI64IntegerAttr(state));
    if (ties_[state].output.empty())
      function.removeResultAttr(result, port::name);
  }
}

} // namespace tenon::onnx
