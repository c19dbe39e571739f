#include "autotune/tasks/Tasks.h"

#include "compiler/Pipeline.h"
#include "compiler/Steps.h"
#include "compiler/Targets.h"
#include "compiler/onnx/Import.h"
#include "ir/weights/Sparsity.h"
#include "passes/Passes.h"

namespace tenon::autotune {
namespace {

/// The bytes of weights that a run reads. Lookup tables are left out, since little of one is read.
int64_t weightBytesOf(FuncOp function) {
  double total = 0;
  for (Operation *op : kernelsOf(function)) {
    if (isa<ProgramOp>(op))
      continue;
    double stored = storedShareOf(op, choiceOf(op).schedule);
    auto map = dyn_cast<MapOp>(op);
    for (Value operand : map ? map.getInputs() : op->getOperands())
      if (rootOf(operand).getDefiningOp<ConstantOp>())
        total += stored * std::min(real(bytesOf(operand)), real(bytesOf(rootOf(operand))));
  }
  return static_cast<int64_t>(total);
}

/// Whether `value` is written straight into an output or a concat.
bool isPlaced(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isa<mlir::func::ReturnOp, ConcatOp>(user) ||
           (isa<ReshapeOp, TransposeOp>(user) && isPlaced(user->getResult(0)));
  });
}

} // namespace

double storedShareOf(Operation *kernel, const Schedule &schedule) {
  auto rows = schedule.values.find("block_rows"), columns = schedule.values.find("block_columns");
  if (rows == schedule.values.end() || columns == schedule.values.end())
    return 1;
  return densityOf(kernel, {rows->second, columns->second});
}

mlir::OwningOpRef<mlir::ModuleOp> Graph::clone(mlir::IRMapping &mapping) const {
  auto copy = cast<mlir::ModuleOp>(module.get()->clone(mapping));
  // Without an owner, no pass frees a weight that the graph still needs.
  copy.walk([](ConstantOp constant) { constant->removeAttr("owner"); });
  return copy;
}

Expected<std::unique_ptr<Model>> Model::load(const ModelSource &source,
                                             const CompileOptions &options, const Inputs &inputs) {
  if (Error error = checkDisabledPasses(options))
    return error;
  std::unique_ptr<Model> model(new Model(options));
  model->options.requireTuned = false;
  if (Error error = resolveTargets(options).moveInto(model->targets))
    return error;

  std::string misfit;
  for (const Target &target : model->targets) {
    std::vector<mlir::OwningOpRef<mlir::ModuleOp>> sizes;
    if (Error error = model->compilation.reportDuring("importing", 0, 1, [&](ShouldStop stop) {
          return importOnnx(model->compilation.context, source, options.import, stop)
              .moveInto(sizes);
        }))
      return error;
    for (mlir::OwningOpRef<mlir::ModuleOp> &module : sizes) {
      if (Error error = checkInputs(modelFunctionOf(*module), inputs))
        misfit = toString(std::move(error));
      else if (Error failure = model->addGraph(std::move(module), target, inputs))
        return failure;
    }
  }
  if (model->graphs.empty())
    return badInput("{0}", misfit);
  if (Error error = model->pins_.check())
    return error;
  model->options.dump.clear();
  return model;
}

Error Model::addGraph(mlir::OwningOpRef<mlir::ModuleOp> module, const Target &target,
                      const Inputs &inputs) {
  std::vector<Sizes> sizes = sizesToMeasure(modelFunctionOf(*module), inputs);
  const Graph &graph = graphs.emplace_back(std::move(module), target, std::move(sizes));
  FuncOp function = graph.function();
  // The first lowering pass chooses the default schedules. It also decomposes the ops that no
  // algorithm computes, so only then is it known what the kernels are.
  for (ArrayRef<Pass> passes : {graphPasses(), loweringPasses().take_front()})
    if (Error error = runPasses(compilation, passes, function, target))
      return error;

  // A copy shows the layouts that the defaults lead to. The graph itself stays free of them.
  mlir::IRMapping laidOut;
  mlir::OwningOpRef<mlir::ModuleOp> copy = graph.clone(laidOut);
  llvm::for_each(functionsFrom(modelFunctionOf(*copy)), alterLayouts);
  pins_.add(modelFunctionOf(*copy), target);
  auto defaultLayout = [&](Value root) {
    return unwrap(layoutOf(laidOut.lookup(root))).compacted();
  };

  int64_t coldBytes = weightBytesOf(function);
  for (Operation *kernel : kernelsOf(function))
    if (Choice choice = choiceOf(kernel); choice.schedule != plainSchedule() && !choice.pinned)
      addKernel(kernel, graph, defaultLayout, coldBytes);
  return Error::success();
}

void Model::addKernel(Operation *kernel, const Graph &graph,
                      function_ref<Layout(Value)> defaultLayout, int64_t coldBytes) {
  Choice choice = choiceOf(kernel);
  auto task = llvm::find_if(tasks, [&](const Task &known) {
    return known.key == choice.key && &known.target == &graph.target;
  });
  if (task == tasks.end()) {
    ExtractedKernel extracted(kernel, defaultLayout);
    // A size from data, or a loop's counter, is known to fit the others only at the typical sizes.
    bool followsInputs = llvm::all_of(
        extracted.symbols(), [&](Extent symbol) { return graph.sizes.front().decide(symbol); });
    bool varies = followsInputs && !extracted.symbols().empty();
    tasks.push_back({.key = choice.key,
                     .target = graph.target,
                     .defaultSchedule = choice.schedule,
                     .extracted = std::move(extracted),
                     .hasFixedLayout = true,
                     .coldBytes = coldBytes,
                     .sizes = varies ? graph.sizes : std::vector<Sizes>(1)});
    task = std::prev(tasks.end());
  }
  Value result = kernel->getResult(0);
  const std::optional<Layout> &preferred = choice.preferences.result;
  task->kernels.push_back(kernel);
  task->launches += repeatsOf(kernel).value_or(1);
  task->hasFixedLayout &= isPlaced(result) || (preferred && *preferred != defaultLayout(result));
}

} // namespace tenon::autotune
