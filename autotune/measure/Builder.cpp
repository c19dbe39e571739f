#include "autotune/measure/Builder.h"

#include "autotune/measure/Inputs.h"
#include "compiler/ModuleBuilder.h"
#include "compiler/Steps.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Threading.h"

#include <future>

namespace tenon::autotune {
namespace {

class OneSchedule : public ScheduleSource {
public:
  explicit OneSchedule(const Schedule &schedule) : schedule_(schedule) {}
  std::optional<Schedule> find(Workload, StringRef) override { return schedule_; }

private:
  const Schedule &schedule_;
};

Expected<MemoryFile::Shared> lower(Compilation &compilation, FuncOp function,
                                   const Target &target) {
  Expected<MemoryFile::Shared> file = MemoryFile::create();
  if (!file)
    return file;
  ModuleBuilder builder(compilation, {target});
  if (Error error = builder.addVariant(function, target))
    return error;
  if (Error error = builder.write((*file)->descriptor))
    return error;
  return file;
}

/// Each build has a context of its own, since a context never frees what it has uniqued.
Expected<MemoryFile::Shared> lowerKernel(const KernelBuild &build,
                                         const std::atomic<bool> &isCancelled) {
  OneSchedule source(build.schedule);
  CompileOptions options{.schedules = &source, .progress = [&](auto...) { return !isCancelled; }};
  Compilation compilation(options);
  auto module = build.task->extracted.instantiate(compilation.context, build.layout);
  return lower(compilation, *module->getOps<FuncOp>().begin(), build.task->target);
}

/// Whatever goes wrong is held against the candidate, except a fault of the system such as a lack
/// of memory, which is returned.
Error buildKernel(const KernelBuild &build, const std::atomic<bool> &isCancelled,
                  KernelModule &module) {
  Error error = catchBugs([&] { return lowerKernel(build, isCancelled).moveInto(module.file); });
  return llvm::handleErrors(std::move(error), [&](std::unique_ptr<Failure> failure) -> Error {
    if (failure->fault == Fault::System)
      return Error(std::move(failure));
    module.refusal = failure->text;
    return Error::success();
  });
}

} // namespace

Expected<std::vector<KernelModule>> buildKernels(ArrayRef<KernelBuild> builds,
                                                 ShouldStop shouldStop) {
  std::vector<KernelModule> modules(builds.size());
  std::atomic<size_t> next = 0;
  std::atomic<bool> isCancelled = false;
  auto work = [&]() -> Error {
    for (size_t number = next++; number < builds.size() && !isCancelled; number = next++) {
      if (Error error = buildKernel(builds[number], isCancelled, modules[number])) {
        isCancelled = true;
        return error;
      }
    }
    return Error::success();
  };

  std::vector<std::future<Error>> workers(
      std::min<size_t>(builds.size(), llvm::hardware_concurrency().compute_thread_count()));
  for (std::future<Error> &worker : workers)
    worker = std::async(std::launch::async, work);
  Error firstError = Error::success();
  for (std::future<Error> &worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout)
      if (shouldStop())
        isCancelled = true;
    if (firstError)
      consumeError(worker.get());
    else
      firstError = worker.get();
  }
  if (firstError)
    return firstError;
  return modules;
}

Expected<MemoryFile::Shared> buildInputs(const Task &task, mlir::MLIRContext &context) {
  auto module = task.extracted.instantiate(context, task.extracted.resultLayout());
  return MemoryFile::create(makeInputs(*module->getOps<FuncOp>().begin(), {}, task.sizes));
}

Expected<std::optional<ModelModule>> buildModel(Model &model, const Graph &graph,
                                                ScheduleSource &schedules, ShouldStop shouldStop) {
  model.options.schedules = &schedules;
  model.options.progress = [&](auto...) { return !shouldStop(); };
  llvm::scope_exit restore([&] {
    model.options.schedules = nullptr;
    model.options.progress = nullptr;
  });

  mlir::IRMapping mapping;
  mlir::OwningOpRef<mlir::ModuleOp> copy = graph.clone(mapping);
  FuncOp function = modelFunctionOf(*copy);
  ModelModule module;
  Error error = lower(model.compilation, function, graph.target).moveInto(module.file);
  // The packed weights would otherwise last as long as the context.
  copy->walk(freeBlob);
  if (error && shouldStop()) {
    consumeError(std::move(error));
    return std::nullopt;
  }
  if (error)
    return error;
  // The time of a second launch counts as part of the first.
  for (auto [kernel, isSecondLaunch] : stepsOf(function)) {
    module.keys.push_back(choiceOf(kernel).key);
    SmallVector<StringRef> nodes = nodesOf(kernel->getLoc());
    module.nodes.emplace_back(nodes.begin(), nodes.end());
    module.launches.push_back(isSecondLaunch ? 0 : repeatsOf(kernel).value_or(1));
  }
  return module;
}

} // namespace tenon::autotune
