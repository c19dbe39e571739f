#include "autotune/measure/ModelTimer.h"

#include "autotune/measure/Outputs.h"
#include "autotune/records/RecordedSchedules.h"

namespace tenon::autotune {
namespace {

/// The schedules of a plan. Tasks that are not being tuned keep what their records say.
class PlannedSchedules : public RecordedSchedules {
public:
  PlannedSchedules(Session &session, const Plan &plan)
      : RecordedSchedules(session.file, session.hardwareLookup()), session_(session), plan_(plan) {}

  std::optional<Schedule> find(Workload workload, StringRef key) override {
    auto planned = plan_.find(session_.stateOf(key, workload.target));
    if (planned == plan_.end())
      return RecordedSchedules::find(workload, key);
    if (llvm::errorToBool(checkSchedule(workload, planned->second).takeError()))
      return std::nullopt;
    return planned->second;
  }

private:
  Session &session_;
  const Plan &plan_;
};

/// The mean time of the task's kernels within the model.
double kernelSeconds(const TaskState &state, const BuiltPlan &built, const Timing &timing) {
  double total = 0, count = 0;
  for (auto [key, launches, seconds] :
       llvm::zip(built.module.keys, built.module.launches, timing.steps)) {
    if (key == state.task.key) {
      total += seconds;
      count += real(launches);
    }
  }
  // A step may be too short for the clock.
  return std::max(total / std::max(count, 1.0), 1e-9);
}

/// Has `graph` and its tasks measured at the first of their sizes alone.
void keepFirstSizes(Model &model, const Graph &graph) {
  for (Graph &each : model.graphs)
    if (&each == &graph)
      each.sizes.resize(1);
  for (Task &task : model.tasks)
    if (graph.module.get()->isAncestor(task.kernels.front()))
      task.sizes.resize(1);
}

} // namespace

bool Comparison::isClearWin() const {
  constexpr double leastMargin = 0.005;
  return ratio.median + std::max(ratio.noise(), leastMargin) < 1;
}

Expected<std::optional<BuiltPlan>> ModelTimer::build(const Plan &plan) {
  Budget &budget = session_.budget;
  double start = budget.elapsed();
  PlannedSchedules schedules(session_, plan);
  std::optional<ModelModule> module;
  if (Error error = buildModel(session_.model, graph_, schedules, [&] {
                      return budget.shouldStop();
                    }).moveInto(module))
    return error;
  if (!module)
    return std::nullopt;
  buildSeconds_ = budget.elapsed() - start;
  return BuiltPlan{plan, std::move(*module)};
}

Error ModelTimer::time(ArrayRef<MemoryFile::Shared> modules, double seconds,
                       function_ref<void(const Outcome &)> finished) {
  if (!inputs_)
    if (Error error =
            MemoryFile::create(makeInputs(graph_.function(), session_.options.inputs, graph_.sizes))
                .moveInto(inputs_))
      return error;
  Request request{.threads = graph_.target.threads,
                  .timesSteps = 1,
                  .seconds = seconds,
                  .mostSeconds = 1.5 * seconds};
  // Before the first run its length is unknown, and it may be long if the model has plain loops.
  double expectedSeconds = defaultSeconds > 0 ? defaultSeconds : 60;
  Expected<Job> job = Job::toTime(graph_.target, request, inputs_, modules, expectedSeconds);
  if (!job)
    return job.takeError();
  double start = session_.budget.elapsed();
  return session_.run(*job, [&](size_t, const Outcome &outcome) {
    double overhead = std::max(session_.budget.elapsed() - start - seconds, 0.0);
    if (outcome.status == Status::Ok)
      loadSeconds_ = overhead / real(std::ssize(modules));
    finished(outcome);
    return Error::success();
  });
}

Expected<std::string> ModelTimer::profile(const BuiltPlan &defaults) {
  std::optional<Outcome> failure;
  auto takeTimes = [&](const Outcome &outcome) {
    if (outcome.status != Status::Ok) {
      failure = outcome;
      return;
    }
    defaultSeconds = outcome.timings.front().median();
    defaultSteps = outcome.timings.front().steps;
    for (TaskState *state : llvm::make_first_range(defaults.plan)) {
      state->seconds = kernelSeconds(*state, defaults, outcome.timings.front());
      state->isTimedInModel = true;
    }
  };
  double seconds = std::min(0.2, session_.budget.seconds / 50);
  if (Error error = time(defaults.module.file, seconds, takeTimes))
    return error;

  if (!failure)
    return "";
  if (failure->isUnsupported)
    return failure->message;
  // Only a run tells whether the other sizes suit a branch, or an index that is computed.
  if (failure->isInputsFault && graph_.sizes.size() > 1) {
    keepFirstSizes(session_.model, graph_);
    inputs_.reset();
    return profile(defaults);
  }
  if (failure->isInputsFault)
    return badInput("the untuned model fails to run: {0}; if that is for its seeded inputs, give "
                    "real ones with --input or inputs=",
                    failure->message);
  return fail(Fault::System, "the untuned model fails to run: {0}", failure->message);
}

/// Enough for twenty runs of each model if the budget allows, and for three in any case.
double ModelTimer::samplingSeconds() const {
  double wanted = std::clamp(40 * defaultSeconds, 0.15, 5.0);
  double affordable = session_.budget.seconds / 40;
  return std::max(std::min(wanted, affordable), 6 * defaultSeconds);
}

Expected<std::optional<Comparison>> ModelTimer::compare(const BuiltPlan &reference,
                                                        const BuiltPlan &candidate) {
  std::optional<Comparison> result;
  auto takeTimes = [&](const Outcome &outcome) {
    Comparison &comparison = result.emplace();
    if (outcome.status != Status::Ok)
      return;
    const Timing &before = outcome.timings[0], &after = outcome.timings[1];
    if (compareModel(graph_.function(), graph_.sizes, before.outputs, after.outputs,
                     session_.model.options.storesHalves))
      return;
    comparison.ratio = Ratio::of(after, before);
    comparison.referenceSeconds = before.median();
    comparison.referenceSteps = before.steps;
    comparison.candidateSteps = after.steps;
    for (TaskState *state : llvm::make_first_range(candidate.plan))
      comparison.kernels[state] = {kernelSeconds(*state, reference, before),
                                   kernelSeconds(*state, candidate, after)};
  };
  if (Error error =
          time({reference.module.file, candidate.module.file}, samplingSeconds(), takeTimes))
    return error;
  return result;
}

Expected<std::optional<Comparison>> ModelTimer::confirm(const BuiltPlan &reference,
                                                        const BuiltPlan &candidate) {
  std::optional<Comparison> worst;
  for (int round = 0; round < confirmations; ++round) {
    Expected<std::optional<Comparison>> comparison = compare(reference, candidate);
    if (!comparison || !*comparison || !(*comparison)->isClearWin())
      return comparison;
    if (!worst || (*comparison)->ratio.median > worst->ratio.median)
      worst = *comparison;
  }
  return worst;
}

} // namespace tenon::autotune
