#include "autotune/measure/Builder.h"

#include "autotune/measure/Inputs.h"
#include "compiler/ModuleBuilder.h"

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

Error unreadable(const Task &task) {
  return fail(Fault::Bug, "the excerpt of {0} does not parse", task.key);
}

/// Each build has a context of its own, since a context never frees what it has uniqued.
Expected<MemoryFile::Shared> buildKernel(const KernelOrder &order,
                                         const std::atomic<bool> &isWanted) {
  OneSchedule source(order.schedule);
  CompileOptions options{.schedules = &source,
                         .progress = [&](auto...) { return isWanted.load(); }};
  Compilation compilation(options);
  auto module = order.task->excerpt.instantiate(compilation.context, order.layout);
  if (!module)
    return unreadable(*order.task);
  return lower(compilation, *module->getOps<FuncOp>().begin(), order.task->target);
}

} // namespace

Expected<std::vector<KernelModule>> buildKernels(ArrayRef<KernelOrder> orders,
                                                 function_ref<Error()> goOn) {
  std::vector<KernelModule> modules(orders.size());
  std::atomic<size_t> next = 0;
  std::atomic<bool> isWanted = true;
  // A full disk is not the candidate's fault, and must not be recorded against it.
  auto work = [&]() -> Error {
    for (size_t number = next++; number < orders.size() && isWanted; number = next++) {
      KernelModule &module = modules[number];
      Error error = llvm::handleErrors(buildKernel(orders[number], isWanted).moveInto(module.file),
                                       [&](std::unique_ptr<Failure> failure) -> Error {
                                         if (failure->fault == Fault::System)
                                           return Error(std::move(failure));
                                         module.refusal = failure->text;
                                         return Error::success();
                                       });
      if (error)
        return error;
    }
    return Error::success();
  };

  std::vector<std::future<Error>> workers(
      std::min<size_t>(orders.size(), llvm::hardware_concurrency().compute_thread_count()));
  for (std::future<Error> &worker : workers)
    worker = std::async(std::launch::async, work);
  Error first = Error::success();
  auto note = [&](Error error) {
    if (first)
      consumeError(std::move(error));
    else
      first = std::move(error);
    isWanted = !first;
  };
  for (std::future<Error> &worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout)
      note(goOn());
    note(worker.get());
  }
  if (first)
    return first;
  return modules;
}

Expected<MemoryFile::Shared> buildInputs(const Task &task, mlir::MLIRContext &context) {
  auto module = task.excerpt.instantiate(context, task.excerpt.resultLayout());
  if (!module)
    return unreadable(task);
  return MemoryFile::create(makeInputs(*module->getOps<FuncOp>().begin(), {}));
}

Expected<ModelModule> buildModel(Model &model, const Graph &graph, ScheduleSource &schedules,
                                 function_ref<Error()> goOn) {
  model.options.schedules = &schedules;
  model.options.progress = [&](auto...) { return !llvm::errorToBool(goOn()); };
  llvm::scope_exit restore([&] {
    model.options.schedules = nullptr;
    model.options.progress = nullptr;
  });

  mlir::IRMapping mapping;
  mlir::OwningOpRef<FuncOp> function = graph.clone(mapping);
  ModelModule module;
  Error error = lower(model.compilation, *function, graph.target).moveInto(module.file);
  // The packed weights would otherwise last as long as the context.
  for (ConstantOp constant : function->getOps<ConstantOp>())
    freeBlob(constant);
  if (error)
    return error;
  for (Operation &op : function->front())
    if (isKernel(&op))
      module.keys.push_back(choiceOf(&op).key);
  return module;
}

} // namespace tenon::autotune
