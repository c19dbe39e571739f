#include "autotune/tasks/Tasks.h"

#include "autotune/measure/Inputs.h"
#include "compiler/Pipeline.h"
#include "compiler/Targets.h"
#include "compiler/onnx/Import.h"
#include "ir/weights/Sparsity.h"
#include "passes/Passes.h"

namespace tenon::autotune {
namespace {

/// The bytes of weights that a run reads. Lookup tables are left out, since little of one is read.
int64_t weightBytesOf(FuncOp function) {
  double total = 0;
  for (Operation &op : function.front()) {
    if (!isKernel(&op) || isa<ProgramOp>(op))
      continue;
    double stored = storedShareOf(&op, choiceOf(&op).schedule);
    auto map = dyn_cast<MapOp>(op);
    for (Value operand : map ? map.getInputs() : op.getOperands())
      if (rootOf(operand).getDefiningOp<ConstantOp>())
        total += stored * real(std::min(bytesOf(operand), bytesOf(rootOf(operand))));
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

mlir::OwningOpRef<FuncOp> Graph::clone(mlir::IRMapping &mapping) const {
  auto copy = cast<FuncOp>(function()->clone(mapping));
  // Without an owner, no pass frees a weight that the graph still needs.
  for (ConstantOp constant : copy.getOps<ConstantOp>())
    constant->removeAttr("owner");
  return copy;
}

Expected<std::unique_ptr<Model>> Model::load(const ModelSource &source,
                                             const CompileOptions &options,
                                             const std::map<std::string, ConstantInput> &inputs) {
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
      if (Error error = checkInputs(*module->getOps<FuncOp>().begin(), inputs))
        misfit = toString(std::move(error));
      else if (Error failure = model->addGraph(std::move(module), target))
        return failure;
    }
  }
  if (model->graphs.empty())
    return badInput("{0}", misfit);
  model->options.dump.clear();
  return model;
}

Error Model::addGraph(mlir::OwningOpRef<mlir::ModuleOp> module, const Target &target) {
  const Graph &graph = graphs.emplace_back(std::move(module), target);
  FuncOp function = graph.function();
  // The first lowering pass chooses the default schedules. It also decomposes the ops that no
  // algorithm computes, so only then is it known what the kernels are.
  for (ArrayRef<Pass> passes : {graphPasses(), loweringPasses().take_front()})
    if (Error error = runPasses(compilation, passes, function, target))
      return error;

  // A copy shows the layouts that the defaults lead to. The graph itself stays free of them.
  mlir::IRMapping laidOut;
  mlir::OwningOpRef<FuncOp> copy = graph.clone(laidOut);
  alterLayouts(*copy);
  auto defaultLayout = [&](Value root) {
    return unwrap(layoutOf(laidOut.lookup(root))).compacted();
  };

  int64_t coldBytes = weightBytesOf(function);
  for (Operation &op : function.front()) {
    Choice choice = choiceOf(&op);
    if (!isKernel(&op) || choice.schedule == plainSchedule())
      continue;
    auto known = llvm::find_if(
        tasks, [&](const Task &task) { return task.key == choice.key && &task.target == &target; });
    Value result = op.getResult(0);
    bool isFixed = isPlaced(result) || (choice.preferences.result &&
                                        *choice.preferences.result != defaultLayout(result));
    if (known == tasks.end()) {
      tasks.push_back({choice.key,
                       target,
                       {&op},
                       choice.schedule,
                       ExtractedKernel(&op, defaultLayout),
                       isFixed,
                       coldBytes});
    } else {
      known->kernels.push_back(&op);
      known->hasFixedLayout &= isFixed;
    }
  }
  return Error::success();
}

} // namespace tenon::autotune
