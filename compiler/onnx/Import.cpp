#include "compiler/onnx/Import.h"

#include "compiler/onnx/Cuts.h"
#include "compiler/onnx/Ports.h"
#include "compiler/onnx/flow/Draft.h"
#include "compiler/onnx/flow/FixedOutputs.h"
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/sizes/Symbols.h"
#include "compiler/onnx/state/Halves.h"
#include "compiler/onnx/state/Prepare.h"
#include "compiler/onnx/state/Ties.h"

#include "mlir/IR/Verifier.h"

namespace tenon {
namespace onnx {
namespace {

using Module = mlir::OwningOpRef<mlir::ModuleOp>;

/// Collects the operators that Tenon lacks, from subgraphs and functions too.
class UnsupportedOperators {
public:
  UnsupportedOperators(const Functions &functions, NodeNames &names)
      : functions_(functions), names_(names) {}

  /// True if `node` is one or holds one.
  bool visit(const proto::NodeProto &node, int64_t depth = 0) {
    if (functions_.custom.defines(qualifiedType(node)))
      return false;
    const proto::FunctionProto *function = functions_.calledBy(node);
    bool found = !function && !findOperator(qualifiedType(node));
    if (found) {
      Uses &uses = found_[qualifiedType(node)];
      if (uses.count++ == 0)
        uses.first = names_.of(node, nullptr);
    }
    if (depth > limits::nesting)
      return found;
    if (function && holdsOne_.try_emplace(function).second)
      for (const proto::NodeProto &inner : function->node())
        holdsOne_[function] |= visit(inner, depth + 1);
    for (const proto::AttributeProto &attribute : node.attribute())
      for (const proto::NodeProto &inner : attribute.g().node())
        found |= visit(inner, depth + 1);
    return found || (function && holdsOne_[function]);
  }

  std::string message() const {
    std::string text = "the model uses operators that are not supported:";
    for (const auto &[type, uses] : found_) {
      text += "\n  " + type + ", in node '" + uses.first + "'";
      if (uses.count > 1)
        text += llvm::formatv(" and {0} more", uses.count - 1);
    }
    return text;
  }

private:
  struct Uses {
    std::string first;
    int64_t count = 0;
  };

  const Functions &functions_;
  NodeNames &names_;
  std::map<const proto::FunctionProto *, bool> holdsOne_;
  std::map<std::string, Uses> found_;
};

/// Cuts each of the `outputs` that `options` names down to its last position.
void keepLastPositions(Graph &graph, const ImportOptions &options, ArrayRef<StringRef> names,
                       llvm::MutableArrayRef<Tensor> outputs) {
  for (const std::string &name : options.lastPosition) {
    const StringRef *found = llvm::find(names, name);
    require(found != names.end(), "the last position of '{0}' is asked for, but that is no output",
            name);
    Tensor &output = outputs[found - names.begin()];
    require(output.value && output.rank() >= 2,
            "output '{0}' has no last position: it is not of shape [batch, position, ...]", name);
    Extent positions = output.extent(1);
    require(graph, isAtLeast(positions, 1), "output '{0}' is empty, and has no last position",
            name);
    output = slice(output, 1, positions - 1, 1);
  }
}

/// `outputShapes` is empty, unless the outputs are known to have those.
Module importOnce(mlir::MLIRContext &context, ModelFile &file, const Functions &functions,
                  const ImportOptions &options, const InputShapes &shapes,
                  ArrayRef<Shape> outputShapes, Symbols &symbols, const Ties &ties,
                  ShouldStop shouldStop) {
  OpBuilder builder(&context);
  Module module = mlir::ModuleOp::create(builder.getUnknownLoc());
  builder.setInsertionPointToEnd(module->getBody());
  auto function =
      FuncOp::create(builder, module->getLoc(), "main", builder.getFunctionType({}, {}));
  function.addEntryBlock();

  const Nodes &nodes = file.model().graph().node();
  NodeNames names(nodes);
  Graph graph(function, symbols, shouldStop);
  Scope scope(file, functions, names, graph);
  defineInputs(scope, options, shapes);
  ties.markInputs(graph);
  auto results = scope.run(nodes, ties.outputs());
  keepLastPositions(graph, options, ties.outputs(), results);
  for (auto [result, shape] : llvm::zip(results, outputShapes))
    result = conform(result, shape, "an output");
  returnOutputs(graph, ties.outputs(), results);
  ties.markOutputs(graph);
  // A state passes from one variant to another, and what it prepared may depend on their sizes.
  if (options.dims.size() <= 1)
    prepareOnce(graph);
  function->setAttr(nodesAttr, builder.getStrArrayAttr(names.all()));
  sweep(graph);
  keepStateNarrow(function);
  return module;
}

/// Imports the model again for as long as it teaches something about its inputs' sizes.
Module importVariant(mlir::MLIRContext &context, ModelFile &file, const Functions &functions,
                     const ImportOptions &options, size_t variant, const Ties &ties,
                     ShouldStop shouldStop) {
  Symbols symbols(&context);
  InputShapes shapes = inputShapes(file.model().graph(), options, variant, symbols);
  ties.order(shapes);
  auto attempt = [&](ArrayRef<Shape> outputs) {
    return importOnce(context, file, functions, options, shapes, outputs, symbols, ties,
                      shouldStop);
  };
  if (!symbols.any() && !options.state.tiesCaches && options.state.ties.empty())
    return importWithFixedOutputs(symbols, attempt);
  while (true) {
    try {
      Module module = attempt({});
      if (!symbols.startOver())
        return module;
    } catch (const Refusal &) {
      if (!symbols.startOver())
        throw;
    }
  }
}

std::vector<Module> importVariants(mlir::MLIRContext &context, const ModelSource &source,
                                   const ImportOptions &options, ShouldStop shouldStop) {
  ModelFile file(source);
  const proto::GraphProto &graph = file.model().graph();
  Ties ties(graph, options);
  ArrayRef<StringRef> outputs = ties.outputs();
  require(!outputs.empty(), "the model has no outputs");
  Functions functions(file.model(), options);
  std::vector<Module> modules;
  try {
    for (size_t variant = 0; variant < std::max<size_t>(options.dims.size(), 1); ++variant)
      modules.push_back(
          importVariant(context, file, functions, options, variant, ties, shouldStop));
  } catch (Refusal &refusal) {
    // Only now, since a branch that is never taken may hold anything.
    NodeNames names(graph.node());
    UnsupportedOperators unsupported(functions, names);
    std::set<const proto::NodeProto *> refused;
    for (const proto::NodeProto *node : neededNodes(graph.node(), outputs))
      if (unsupported.visit(*node))
        refused.insert(node);
    if (!refused.empty())
      refusal.text = unsupported.message();
    if (refusal.node)
      refused.insert(refusal.node);
    refusal.text += suggestCuts(graph, outputs, refused);
    throw;
  }
  return modules;
}

} // namespace
} // namespace onnx

Expected<std::vector<mlir::OwningOpRef<mlir::ModuleOp>>> importOnnx(mlir::MLIRContext &context,
                                                                    const ModelSource &model,
                                                                    const ImportOptions &options,
                                                                    ShouldStop shouldStop) {
  context.loadDialect<TenonDialect>();
  std::vector<onnx::Module> modules;
  try {
    modules = onnx::importVariants(context, model, options, shouldStop);
  } catch (const onnx::Refusal &refusal) {
    return badInput("{0}", onnx::printable(refusal.text));
  }
  std::string complaint;
  mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &diagnostic) {
    complaint = llvm::join(nodesOf(diagnostic.getLocation()), ", ") + ": " + diagnostic.str();
  });
  for (onnx::Module &module : modules)
    if (failed(mlir::verify(*module)))
      return fail(Fault::Bug, "the importer built an invalid op for node {0}", complaint);
  return modules;
}

} // namespace tenon
