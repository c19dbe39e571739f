#include "compiler/onnx/flow/Draft.h"

#include "compiler/onnx/sizes/Symbols.h"
#include "compiler/onnx/sizes/Tracer.h"
#include "ir/ControlFlow.h"
#include "ir/extents/Uses.h"
#include "passes/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace tenon::onnx {
namespace {

using Placeholder = mlir::UnrealizedConversionCastOp;

/// Whether each function that needs `value` makes it for itself, so that passes see a constant.
bool isRebuilt(Graph &graph, Value value) { return graph.isKnown(rootOf(value)); }

/// Copies the ops that compute the constant `value`, as far as `mapping` lacks them.
void rebuild(OpBuilder &builder, Value value, mlir::IRMapping &mapping) {
  llvm::SetVector<Operation *> missing;
  auto add = [&](Value it) { return !mapping.contains(it) && missing.insert(it.getDefiningOp()); };
  add(value);
  for (size_t i = 0; i < missing.size(); ++i)
    llvm::for_each(missing[i]->getOperands(), add);
  SmallVector<Operation *> ops = missing.takeVector();
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  for (Operation *op : ops) {
    // Two constants then share one blob, which neither may free.
    op->removeAttr("owner");
    builder.clone(*op, mapping);
  }
}

/// A mask that only served a select leaves a count that nothing uses.
void eraseUnusedCounts(mlir::ModuleOp module, ArrayRef<Extent> counts) {
  SmallVector<Extent> used;
  SmallVector<SizeOp> sizes;
  for (FuncOp function : module.getOps<FuncOp>()) {
    for (Operation &op : function.front()) {
      if (auto size = dyn_cast<SizeOp>(op))
        sizes.push_back(size);
      else
        llvm::append_range(used, symbolsIn(&op));
    }
  }
  for (SizeOp size : sizes)
    if (llvm::is_contained(counts, size.getSymbol()) && !llvm::is_contained(used, size.getSymbol()))
      eraseWithOperands(size);
}

} // namespace

bool Callee::owns(Extent extent) const {
  SmallVector<Extent> symbols;
  extent.collectSymbols(symbols);
  return !symbols.empty() && symbols.back().symbol()->number >= firstSymbol;
}

Draft::Draft(Graph &graph)
    : graph_(graph),
      before_(graph.function.front().empty() ? nullptr : &graph.function.front().back()),
      callee_{.firstSymbol = graph.symbols.count()}, isConditional_(graph.isConditional, true),
      required_(graph.required), selections_(graph.selections),
      tracer_(std::make_unique<Tracer>(graph.tracer())) {}

Draft::~Draft() {
  if (isKept_)
    return;
  graph_.abandoned.insert_range(ops());
  graph_.required = std::move(required_);
  graph_.selections = std::move(selections_);
  graph_.tracer_ = std::move(tracer_);
}

std::vector<Operation *> Draft::ops() const {
  Block &block = graph_.function.front();
  std::vector<Operation *> ops;
  for (Operation &op :
       llvm::make_range(before_ ? std::next(before_->getIterator()) : block.begin(), block.end()))
    if (!graph_.abandoned.contains(&op))
      ops.push_back(&op);
  return ops;
}

Tensor Draft::parameter(DType type, ArrayRef<Extent> shape) {
  Type tensor = tensorOf(shape, computedElement(graph_.builder, type));
  Value value =
      Placeholder::create(graph_.builder, graph_.location, tensor, ValueRange()).getResult(0);
  callee_.parameters.push_back(value);
  return {&graph_, value, type};
}

Callee Draft::finish(ArrayRef<Tensor> results) {
  for (const Tensor &result : results)
    callee_.results.push_back(result.value);
  // From the end, to leave out what only served to work out shapes.
  llvm::DenseSet<Value> needed(llvm::from_range, callee_.results);
  std::vector<Operation *> all = ops();
  for (Operation *op : llvm::reverse(all)) {
    bool isNeeded = isa<RequireOp, SizeOp, BranchOp, LoopOp>(op) ||
                    llvm::any_of(op->getResults(), [&](Value it) {
                      return needed.contains(it) && !isRebuilt(graph_, it);
                    });
    if (!isNeeded || isa<Placeholder>(op))
      continue;
    needed.insert_range(op->getOperands());
    callee_.ops.push_back(op);
  }
  std::ranges::reverse(callee_.ops);
  return std::move(callee_);
}

SmallVector<Value> inputsOf(Graph &graph, ArrayRef<Callee> callees) {
  llvm::SetVector<Value> inputs;
  for (const Callee &callee : callees) {
    llvm::DenseSet<Value> own(llvm::from_range, callee.parameters);
    auto use = [&](Value value) {
      if (!own.contains(value) && !isRebuilt(graph, value))
        inputs.insert(value);
    };
    for (Operation *op : callee.ops) {
      llvm::for_each(op->getOperands(), use);
      own.insert_range(op->getResults());
    }
    llvm::for_each(callee.results, use);
  }
  return inputs.takeVector();
}

mlir::FlatSymbolRefAttr outline(Graph &graph, const Callee &callee, ArrayRef<Value> inputs,
                                StringRef role) {
  auto module = graph.function->getParentOfType<mlir::ModuleOp>();
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto arguments = llvm::to_vector_of<Value>(llvm::concat<const Value>(callee.parameters, inputs));
  auto function =
      FuncOp::create(builder, graph.location,
                     role.str() + std::to_string(module.getBody()->getOperations().size()),
                     builder.getFunctionType(ValueRange(arguments), ValueRange(callee.results)));
  function.setPrivate();
  builder.setInsertionPointToEnd(function.addEntryBlock());
  mlir::IRMapping mapping;
  mapping.map(arguments, function.getArguments());
  auto provide = [&](ValueRange values) {
    for (Value value : values)
      rebuild(builder, value, mapping);
    return llvm::map_to_vector(values, [&](Value it) { return mapping.lookup(it); });
  };
  for (Operation *op : callee.ops) {
    provide(op->getOperands());
    builder.clone(*op, mapping);
  }
  mlir::func::ReturnOp::create(builder, graph.location, provide(callee.results));
  return mlir::FlatSymbolRefAttr::get(function);
}

void sweep(Graph &graph) {
  // A weight that a branch was the first to read may have other users.
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(graph.function.front())))
    if (graph.abandoned.contains(&op) && op.use_empty())
      op.erase();
  eliminateDeadCode(graph.function);

  auto module = graph.function->getParentOfType<mlir::ModuleOp>();
  auto called = functionsFrom(graph.function);
  for (FuncOp function : llvm::to_vector(module.getOps<FuncOp>()))
    if (!llvm::is_contained(called, function))
      function.erase();
  if (!graph.optionalCounts.empty())
    eraseUnusedCounts(module, graph.optionalCounts);
}

} // namespace tenon::onnx
