//   ask the runner what hardware it has
//   tune the choices that shape the graph
//   time the untuned model, to see where its time goes
//   while there is budget:  train;  allocate a round of trials;  search;  build;  measure
//   time each task's best candidates again, for longer
//   check the best of those on the whole model
#include "autotune/Tune.h"

#include "autotune/StepDown.h"
#include "autotune/graph/GraphSearch.h"
#include "autotune/measure/Identify.h"
#include "autotune/measure/ModelCheck.h"
#include "autotune/measure/Shortlist.h"
#include "autotune/measure/Trials.h"
#include "autotune/records/RecordedSchedules.h"
#include "autotune/search/Allocation.h"
#include "compiler/Targets.h"

namespace tenon::autotune {
namespace {

/// The largest share of the budget that each of these may take.
constexpr double profilingShare = 0.5, shortlistShare = 0.12, trainingShare = 0.1;

/// Without its conclusion the whole-model check is wasted, so that may overrun by this share.
constexpr double overrunShare = 0.07;

/// With less than this share of the budget left, the search does not start again.
constexpr double leastShareToResume = 0.04;

/// Of one run of the model.
struct ModelTimes {
  double seconds, defaultSeconds;
};

class Tuner {
public:
  Tuner(Session &session, CostModel costModel, const Observer &observer, std::string &activity)
      : session_(session), budget_(session.budget), costModel_(std::move(costModel)),
        observer_(observer), activity_(activity), random_(session.options.seed) {}

  /// `choices` are those that have shaped the session's model.
  Expected<TuneResult> run(std::vector<ChoiceResult> choices) {
    result_.choices = std::move(choices);
    if (Error error = selectTasks())
      return error;
    if (Error error = profile())
      return error;
    if (Error error = searchAndCheck())
      return error;
    if (budget_.isInterrupted())
      return fail(Fault::Interrupted, "interrupted");
    return summarize();
  }

private:
  Error selectTasks() {
    const TuneOptions &options = session_.options;
    const std::deque<Task> &tasks = session_.model.tasks;
    for (const std::string &key : options.tasks.value_or(std::vector<std::string>())) {
      if (llvm::any_of(tasks, [&](const Task &task) { return task.key == key; }))
        continue;
      if (result_.choices.empty())
        return badInput("the model has no task '{0}'; extract the tasks with the same keywords as "
                        "you tune with",
                        key);
      result_.notes.push_back("as the records shape the graph, it has no task '" + key + "'");
    }
    for (const Task &task : tasks) {
      if (options.tasks && !llvm::is_contained(*options.tasks, task.key))
        continue;
      auto [hardware, isNew] = session_.hardware.try_emplace(&task.target);
      if (isNew)
        if (Error error =
                identifyHardware(session_.runner, task.target, budget_).moveInto(hardware->second))
          return error;
      TaskState &state = session_.tasks.emplace_back(task, hardware->second);
      if (options.start == Start::Poor)
        state.startPoorly(random_);
    }
    return session_.record({});
  }

  /// Times each graph untuned, and gives up on the targets that the machine cannot run.
  Error profile() {
    activity_ = "timing the untuned model";
    budget_.startPhase((1 - profilingShare) * budget_.remaining());
    std::set<std::string> refusals;
    for (const Graph &graph : session_.model.graphs) {
      ModelCheck &check = checks_.emplace_back(session_, graph);
      if (!session_.options.checks)
        continue;
      if (Error error = check.profile())
        return error;
      if (check.whyUnsupported.empty())
        continue;
      refusals.insert(cannotMeasure(graph.target, check.whyUnsupported));
      checks_.pop_back();
      for (TaskState &state : session_.tasks)
        state.isExhausted |= &state.task.target == &graph.target;
    }
    if (checks_.empty())
      return suggestCluster(*refusals.begin());
    llvm::append_range(result_.notes, refusals);
    return Error::success();
  }

  Error searchAndCheck() {
    if (!session_.options.checks)
      return search(false);
    // The checks may take less time than was set aside for them, and the search then resumes.
    do {
      if (Error error = search(true))
        return error;
      if (Error error = check())
        return error;
      if (isSearchOver() || budget_.remaining() < leastShareToResume * budget_.seconds)
        return Error::success();
    } while (budget_.remaining() > 2 * secondsToCheck(budget_.remaining()));
    // What is left is too little for another check. Its trials serve the next call.
    return search(false);
  }

  /// Enough for one attempt on each graph, and for more if `available` is ample.
  double secondsToCheck(double available) const {
    double seconds = 0;
    for (const ModelCheck &check : checks_)
      seconds += check.secondsNeeded(available / real(std::ssize(checks_)));
    return seconds;
  }

  /// Whether more time would be of no use to the search.
  bool isSearchOver() const {
    return isEndedByCaller_ || isExhausted_ || budget_.trialsLeft <= 0 || budget_.isInterrupted();
  }

  Error search(bool leavesTimeToCheck) {
    activity_ = "searching";
    double checking = secondsToCheck(budget_.remaining());
    while (!isSearchOver()) {
      double shortlists =
          std::min(secondsForShortlists(session_), shortlistShare * budget_.seconds);
      budget_.startPhase(leavesTimeToCheck ? checking + shortlists : 0);
      if (budget_.shouldStop())
        break;
      if (Error error = runRound())
        return error;
      if (budget_.shouldStop())
        break;
    }
    return Error::success();
  }

  Error runRound() {
    double start = budget_.elapsed();
    if (Error error = train())
      return error;
    Expected<std::vector<Proposal>> proposals = proposeRound();
    if (!proposals)
      return proposals.takeError();
    if (Error error =
            runTrials(session_, *proposals, [&](const Record &record) { report(record); }))
      return error;
    if (!proposals->empty() && !budget_.shouldStop())
      session_.trialSeconds = (budget_.elapsed() - start) / real(std::ssize(*proposals));
    return Error::success();
  }

  Expected<std::vector<Proposal>> proposeRound() {
    // A small round learns sooner, and a large one keeps the cores and the machines busy.
    int64_t size = std::clamp<int64_t>(2 * std::ssize(session_.tasks), 4, 8);
    size = std::min(std::max(size, 4 * session_.runner.machines()), budget_.trialsLeft);
    std::vector<Share> shares = allocate(session_.tasks, size);
    isExhausted_ = shares.empty();

    std::vector<Proposal> proposals;
    for (auto [state, trials] : shares) {
      if (budget_.shouldStop())
        break;
      auto found = propose(session_, *state, trials, costModel_, random_);
      if (!found)
        return found.takeError();
      state->isExhausted = found->empty();
      llvm::append_range(proposals, *found);
    }
    return proposals;
  }

  void report(const Record &trial) {
    --budget_.trialsLeft;
    ModelTimes times = expectedTimes();
    if (observer_.trial(trial, times.seconds, times.defaultSeconds))
      return;
    isEndedByCaller_ = true;
    budget_.endPhase();
  }

  Error train() {
    double start = budget_.elapsed();
    if (session_.options.strategy == Strategy::Random || start < nextTraining_)
      return Error::success();
    // Of very many records the cost model takes the last, so those of our own tasks go last.
    std::vector<const Record *> records, own;
    for (const Record &record : session_.file.records()) {
      auto hasKey = [&](const TaskState &state) { return state.task.key == record.key; };
      (llvm::any_of(session_.tasks, hasKey) ? own : records).push_back(&record);
    }
    llvm::append_range(records, own);
    for (const TaskState &state : session_.tasks)
      if (state.baselineRecord && session_.options.start != Start::Blind)
        records.push_back(&*state.baselineRecord);
    Error error = costModel_.train(records);
    nextTraining_ = start + (budget_.elapsed() - start) / trainingShare;
    return error;
  }

  Error check() {
    activity_ = "timing the best candidates again";
    // The shortlists may cut into the time of the model's further attempts, but not of its first.
    budget_.startPhase(std::clamp(budget_.remaining() - secondsForShortlists(session_) / 2,
                                  secondsToCheck(0),
                                  secondsToCheck(std::max(budget_.remaining(), 0.0))));
    if (Error error = timeShortlists(session_))
      return error;

    activity_ = "checking the whole model";
    int64_t graphsLeft = std::ssize(checks_);
    for (ModelCheck &check : checks_) {
      budget_.startPhase(0);
      if (Error error = check.tryPlans(budget_.remaining() / real(graphsLeft--)))
        return error;
      budget_.startPhase(-overrunShare * budget_.seconds);
      if (Error error = check.conclude())
        return error;
    }
    return Error::success();
  }

  /// Adds up what each task's best schedule saves by itself.
  ModelTimes expectedTimes() const {
    double whole = 0, kernels = 0, saved = 0;
    for (const ModelCheck &check : checks_)
      whole += check.defaultSeconds();
    for (const TaskState &state : session_.tasks) {
      kernels += state.totalSeconds();
      saved += state.totalSeconds() * (1 - state.bestRatio());
    }
    double total = whole > 0 ? whole : kernels;
    return {total * (1 - saved / std::max(total, kernels)), total + savedByGraph()};
  }

  /// What is timed here as the untuned model already has the graph's tuned choices.
  double savedByGraph() const {
    double saved = 0;
    for (const ChoiceResult &choice : result_.choices)
      saved += (choice.defaultSeconds - choice.seconds) * real(choice.count);
    return saved;
  }

  /// What compiling with the records will now do for one task.
  TaskResult summarize(const TaskState &state, RecordedSchedules &schedules) {
    const Task &task = state.task;
    Schedule schedule = schedules.find(task.workload(), task.key).value_or(state.baseline);
    TaskResult result{task.key, task.launches, state.baseline,
                      schedule, state.seconds, state.seconds};
    History::Entry entry = state.history.entryOf(schedule);
    if (entry.inModel && entry.inModel->status == Status::Ok) {
      result.defaultSeconds = entry.inModel->defaultSeconds;
      result.seconds = entry.inModel->seconds;
    } else if (entry.alone) {
      result.seconds *= entry.alone->ratio();
    }
    if (state.trials > 0 && state.history.ranking().empty())
      result_.notes.push_back("every candidate for " + task.key + " failed; it keeps its default");
    return result;
  }

  TuneResult summarize() {
    RecordedSchedules schedules(session_.file, session_.hardwareLookup());
    for (const TaskState &state : session_.tasks)
      result_.tasks.push_back(summarize(state, schedules));
    result_.defaultSeconds = savedByGraph();
    for (const ModelCheck &check : checks_) {
      result_.defaultSeconds += check.defaultSeconds();
      result_.seconds += check.defaultSeconds() * check.ratio;
      result_.isChecked &= check.isConcluded;
    }
    for (const auto &[target, hardware] : session_.hardware)
      if (hardware.isKnown() && !hardware.isNamed(target->deviceName))
        result_.notes.push_back(llvm::formatv("measured on {0}, since no device here is {1}",
                                              hardware.name, target->deviceName));
    if (!result_.isChecked) {
      ModelTimes times = expectedTimes();
      result_.seconds = times.seconds;
      result_.defaultSeconds = times.defaultSeconds;
    }
    if (!result_.isChecked || llvm::any_of(checks_, std::mem_fn(&ModelCheck::hasUntriedGains)))
      result_.notes.push_back(
          "the best schedules have not been checked on the whole model; tune for longer, or with 0 "
          "trials for that check alone");
    return result_;
  }

  Session &session_;
  Budget &budget_;
  CostModel costModel_;
  const Observer &observer_;
  std::string &activity_;
  Random random_;
  std::deque<ModelCheck> checks_; ///< one for each graph that can be measured
  TuneResult result_;
  double nextTraining_ = 0;
  bool isEndedByCaller_ = false;
  bool isExhausted_ = false; ///< no task has a candidate left
};

Expected<TuneResult> loadAndTune(const ModelSource &source, CompileOptions compileOptions,
                                 const TuneOptions &options, Runner &runner,
                                 const Observer &observer) {
  std::string activity = "reading the model";
  Budget budget(options.seconds, options.trials, [&] { return observer.heartbeat(activity); });
  compileOptions.progress = [&](auto...) { return observer.heartbeat(activity); };
  ModelRecipe recipe{source, std::move(compileOptions), options.inputs};
  auto shaped = ShapedModel::load(recipe, [](StringRef, const Target &) { return std::nullopt; });
  if (!shaped)
    return shaped.takeError();
  if (!isNative(shaped->model->targets.front()))
    return badInput("WebAssembly cannot be tuned, since candidates are measured as native code");
  auto file = RecordFile::openToAppend(options.records);
  if (!file)
    return file.takeError();
  Expected<CostModel> costModel = CostModel::withPrior(options.prior);
  if (!costModel)
    return costModel.takeError();
  activity = "tuning the graph";
  auto choices = tuneGraph(recipe, *shaped, options, runner, **file, budget);
  if (!choices)
    return choices.takeError();
  Session session(*shaped->model, options, runner, **file, budget);
  return Tuner(session, std::move(*costModel), observer, activity).run(std::move(*choices));
}

} // namespace

Expected<TuneResult> tune(const ModelSource &source, const CompileOptions &compileOptions,
                          const TuneOptions &options, Runner &runner, const Observer &observer) {
  TuneResult result;
  if (Error error = catchBugs([&] {
        auto attempt = [&](const CompileOptions &compiling, const TuneOptions &tuning) {
          return loadAndTune(source, compiling, tuning, runner, observer);
        };
        return steppingDown(compileOptions, options, attempt).moveInto(result);
      }))
    return error;
  return result;
}

} // namespace tenon::autotune
