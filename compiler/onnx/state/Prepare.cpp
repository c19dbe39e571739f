// The function then starts:
//
//   %next... = tenon.if test <is the flag empty?> then @prepare else @prepared(%inputs, %old...)
//
// `%old` and `%next` are further tensors of the state. The first is the flag, which is empty in a
// new state, and which the runtime empties whenever the user replaces an input.
#include "compiler/onnx/state/Prepare.h"

#include "compiler/onnx/flow/Draft.h"
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/sizes/Symbols.h"
#include "ir/ControlFlow.h"
#include "ir/Layout.h"
#include "ir/Quantization.h"
#include "ir/Seed.h"
#include "ir/State.h"
#include "ir/extents/Uses.h"

namespace tenon::onnx {
namespace {

/// The ops whose results are the same in every run of one state: they read only weights, and inputs
/// that no run changes.
class InvariantOps {
public:
  explicit InvariantOps(Graph &graph) : graph_(graph) {
    FuncOp function = graph.function;
    for (unsigned result : llvm::seq(function.getNumResults()))
      if (std::optional<int64_t> state = stateOfResult(function, result);
          state && !function.getResultAttr(result, port::name))
        addInput(stateArgumentOf(function, *state));
    if (values_.empty())
      return;
    for (Operation &op : function.front()) {
      if (graph.abandoned.contains(&op))
        continue;
      if (isInvariant(&op)) {
        ops.push_back(&op);
        values_.insert_range(op.getResults());
      } else {
        storeOperandsOf(&op);
      }
    }
  }

  std::vector<Operation *> ops;
  llvm::SetVector<Value> stored; ///< their results that other ops need, to be kept in the state

private:
  void addInput(Value input) {
    values_.insert(input);
    llvm::append_range(extents_, shapeOf(input));
  }

  bool hasInvariantSizes(Operation *op) const {
    return llvm::all_of(symbolsIn(op), [&](Extent it) { return llvm::is_contained(extents_, it); });
  }

  bool isInvariantWeight(Value value) const {
    return graph_.isKnown(rootOf(value)) &&
           llvm::all_of(viewsOf(value), [&](Operation *view) { return hasInvariantSizes(view); });
  }

  bool isInvariant(Operation *op) const {
    auto isDerived = [&](Value it) { return values_.contains(it); };
    return op->getNumResults() > 0 && !isCall(op) && llvm::any_of(op->getOperands(), isDerived) &&
           llvm::all_of(op->getOperands(),
                        [&](Value it) { return isDerived(it) || isInvariantWeight(it); }) &&
           hasInvariantSizes(op);
  }

  /// Views are free, and a narrow tensor is cheaper to widen again than to store wide.
  void storeOperandsOf(Operation *op) {
    for (Value operand : op->getOperands()) {
      Operation *producer = operand.getDefiningOp();
      if (!producer || !values_.contains(operand))
        continue;
      if (isView(producer) || isa<DequantizeOp>(producer))
        storeOperandsOf(producer);
      else
        stored.insert(operand);
    }
  }

  Graph &graph_;
  llvm::DenseSet<Value> values_;
  Shape extents_; ///< of the inputs
};

/// An extent that is 0 in a new state. The name tells a static library how much room to give it.
Extent emptyAtFirst(Graph &graph, StringRef name) {
  Symbol symbol = *graph.symbols.create("prepared", 0, largestSize, 0).symbol();
  symbol.name = name;
  return Extent::of(graph.builder.getContext(), symbol);
}

Value addArgument(Graph &graph, ArrayRef<Extent> shape, Type element) {
  FuncOp function = graph.function;
  OpBuilder &builder = graph.builder;
  unsigned number = function.getNumArguments() - takesSeed(function);
  int64_t state =
      function.getArgAttrOfType<mlir::IntegerAttr>(number - 1, port::state).getInt() + 1;
  std::string dtype =
      (element.isInteger() ? "int" : "float") + std::to_string(element.getIntOrFloatBitWidth());
  std::ignore = function.insertArgument(
      number, tensorOf(shape, element),
      builder.getDictionaryAttr(
          {{port::name, builder.getStringAttr("prepared " + llvm::Twine(state))},
           {port::dtype, builder.getStringAttr(dtype)},
           {port::state, builder.getI64IntegerAttr(state)},
           {port::prepared, builder.getUnitAttr()}}),
      graph.location);
  return function.getArgument(number);
}

void addResult(FuncOp function, Value next, Value argument) {
  mlir::NamedAttrList attributes(
      function.getArgAttrDict(cast<mlir::BlockArgument>(argument).getArgNumber()));
  attributes.erase(port::name);
  Operation *end = function.front().getTerminator();
  end->insertOperands(end->getNumOperands(), next);
  std::ignore = function.insertResult(function.getNumResults(), next.getType(),
                                      attributes.getDictionary(function.getContext()));
}

} // namespace

void prepareOnce(Graph &graph) {
  InvariantOps invariants(graph);
  if (invariants.stored.empty())
    return;
  graph.builder.setInsertionPointToStart(&graph.function.front());
  graph.location = graph.function.getLoc();

  Value full = fill(graph, DType::Int8, {1}, 1).value;
  Extent filled = emptyAtFirst(graph, "prepared");
  Callee prepare{.ops = invariants.ops, .results = {full}};
  prepare.ops.push_back(full.getDefiningOp());
  Callee prepared{.results = {addArgument(graph, filled, elementOf(full))}};
  for (Value next : invariants.stored) {
    Shape shape(shapeOf(next));
    for (Extent &extent : shape)
      extent = extent.isOpen() ? emptyAtFirst(graph, extent.str()) : extent;
    prepare.results.push_back(next);
    prepared.results.push_back(addArgument(graph, shape, elementOf(next)));
  }
  SmallVector<Value> inputs = inputsOf(graph, {prepare, prepared});
  Extent isEmpty = ifEqual(filled, 0, 1, 0);
  mlir::FlatSymbolRefAttr first = outline(graph, prepare, inputs, "prepare");
  auto branch =
      BranchOp::create(graph.builder, graph.location, ValueRange(prepare.results).getTypes(),
                       Value(), ExtentAttr::get(graph.builder.getContext(), isEmpty), inputs, first,
                       outline(graph, prepared, inputs, "prepared"));
  for (auto [stored, next] : llvm::zip(invariants.stored, branch.getResults().drop_front()))
    Value(stored).replaceAllUsesWith(next);
  for (auto [next, argument] : llvm::zip(branch.getResults(), prepared.results))
    addResult(graph.function, next, argument);
}

} // namespace tenon::onnx
