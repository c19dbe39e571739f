#include "autotune/measure/Batch.h"

#include "autotune/measure/Outputs.h"

namespace tenon::autotune {
namespace {

Error adoptBaseline(Session &session, TaskState &state, const KernelModule &module) {
  if (!module.file)
    return fail(Fault::Bug, "the default of {0} does not build: {1}", state.task.key,
                module.refusal);
  state.baselineModule = module.file;
  return buildInputs(state.task, session.model.compilation.context).moveInto(state.inputs);
}

void markFailed(Batch &batch, Status status, StringRef message) {
  for (Record &record : batch.records) {
    record.status = status;
    record.message = message;
  }
}

void fillInRecord(const TaskState &state, const Timing &baseline, const Timing &timing,
                  Record &record) {
  const Task &task = state.task;
  Output expected{baseline.outputs, task.extracted.resultLayout()};
  Output found{timing.outputs, state.space.layoutOf(record.schedule)};
  if (auto difference = compareKernel(task.kernels.front(), task.sizes, expected, found)) {
    record.status = Status::Wrong;
    record.message = *difference;
    return;
  }
  Ratio ratio = Ratio::of(timing, baseline);
  record.defaultSeconds = baseline.median();
  record.seconds = record.defaultSeconds * ratio.median;
  record.noise = ratio.noise();
}

void fillIn(Batch &batch, const Outcome &outcome) {
  if (outcome.status != Status::Ok)
    return markFailed(batch, outcome.status, outcome.message);
  for (auto [record, timing] : llvm::zip(batch.records, llvm::drop_begin(outcome.timings)))
    fillInRecord(*batch.state, outcome.timings.front(), timing, record);
}

Expected<Job> jobOf(const Batch &batch) {
  const TaskState &state = *batch.state;
  SmallVector<MemoryFile::Shared> files{state.baselineModule};
  for (const KernelModule &module : batch.modules)
    files.push_back(module.file);
  return Job::toTime(state.task.target, batch.request, state.inputs, files, state.seconds);
}

} // namespace

Batch::Batch(TaskState &state, std::vector<Record> records, double seconds)
    : state(&state), records(std::move(records)), request{.threads = state.task.target.threads,
                                                          .coldBytes = state.task.coldBytes,
                                                          .seconds = seconds,
                                                          .mostSeconds = 10 * seconds} {}

Error buildBatches(Session &session, llvm::MutableArrayRef<Batch> batches) {
  std::vector<KernelBuild> builds;
  std::vector<TaskState *> withoutBaseline;
  for (const Batch &batch : batches) {
    TaskState &state = *batch.state;
    for (const Record &record : batch.records)
      builds.push_back({&state.task, record.schedule, state.space.layoutOf(record.schedule)});
    if (!state.baselineModule && !llvm::is_contained(withoutBaseline, &state))
      withoutBaseline.push_back(&state);
  }
  for (TaskState *state : withoutBaseline)
    builds.push_back({&state->task, state->baseline, state->task.extracted.resultLayout()});

  auto modules = buildKernels(builds, [&] { return session.budget.shouldStop(); });
  if (!modules || session.budget.shouldStop())
    return modules.takeError();
  ArrayRef<KernelModule> rest = *modules;
  for (Batch &batch : batches) {
    batch.modules = rest.take_front(batch.records.size()).vec();
    rest = rest.drop_front(batch.records.size());
  }
  for (auto [state, module] : llvm::zip(withoutBaseline, rest))
    if (Error error = adoptBaseline(session, *state, module))
      return error;
  return Error::success();
}

Error timeBatches(Session &session, llvm::MutableArrayRef<Batch> batches,
                  function_ref<Error(Batch &)> finished) {
  std::vector<Job> jobs;
  std::vector<Batch *> running;
  for (Batch &batch : batches) {
    if (session.budget.shouldStop())
      return Error::success();
    auto refused = llvm::find_if(batch.modules, [](const auto &module) { return !module.file; });
    if (refused != batch.modules.end()) {
      markFailed(batch, Status::Unbuildable, refused->refusal);
      if (Error error = finished(batch))
        return error;
      continue;
    }
    if (Error error = jobOf(batch).moveInto(jobs.emplace_back()))
      return error;
    running.push_back(&batch);
  }
  return session.run(jobs, [&](size_t number, const Outcome &outcome) {
    fillIn(*running[number], outcome);
    return finished(*running[number]);
  });
}

} // namespace tenon::autotune
