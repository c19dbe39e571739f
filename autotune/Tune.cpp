//   time the whole model, to see where its time goes
//   while there is budget:  train;  share out a round of trials;  search;  build;  measure
//   time the finalists at length
//   have the whole model choose
#include "autotune/Tune.h"

#include "autotune/measure/ModelCheck.h"
#include "autotune/measure/Trials.h"
#include "autotune/records/RecordedSchedules.h"
#include "autotune/search/Allocation.h"

namespace tenon::autotune {
namespace {

/// Of the budget, the most that each of these may take.
constexpr double profilingShare = 0.5, finalsShare = 0.12, trainingShare = 0.1;

class Tuner {
public:
  Tuner(Session &session, CostModel costModel, const Observer &observer, std::string &activity)
      : session_(session), budget_(session.budget), costModel_(std::move(costModel)),
        observer_(observer), activity_(activity), random_(session.options.seed) {}

  Expected<TuneResult> run() {
    if (Error error = begin())
      return error;
    // The checks may take less than was set aside for them, and the search then goes on.
    for (bool isFirst = true;; isFirst = false) {
      double checking = secondsToCheck(budget_.remaining());
      bool willCheck = session_.options.checks && (isFirst || budget_.remaining() > 2 * checking);
      Expected<bool> isDone = search(willCheck ? std::optional(checking) : std::nullopt);
      if (!isDone)
        return isDone.takeError();
      if (willCheck)
        if (Error error = check())
          return error;
      if (*isDone || !willCheck || budget_.remaining() < 0.04 * budget_.seconds)
        return summarize();
    }
  }

private:
  Error selectTasks() {
    const TuneOptions &options = session_.options;
    const std::deque<Task> &tasks = session_.model.tasks;
    for (const std::string &key : options.tasks.value_or(std::vector<std::string>()))
      if (llvm::none_of(tasks, [&](const Task &task) { return task.key == key; }))
        return badInput("the model has no task '{0}'; extract the tasks with the same keywords as "
                        "you tune with",
                        key);
    for (const Task &task : tasks) {
      if (options.tasks && !llvm::is_contained(*options.tasks, task.key))
        continue;
      Campaign &campaign = session_.campaigns.emplace_back(task);
      if (options.start == Start::Poor)
        campaign.startPoorly(random_);
    }
    return session_.record({});
  }

  Error begin() {
    if (Error error = selectTasks())
      return error;
    activity_ = "timing the untuned model";
    std::set<std::string> refusals;
    for (const Graph &graph : session_.model.graphs) {
      ModelCheck &check = checks_.emplace_back(session_, graph);
      if (!session_.options.checks)
        continue;
      std::string refusal;
      if (Error error = budget_
                            .spend((1 - profilingShare) * budget_.seconds,
                                   [&] { return check.profile(refusal); })
                            .takeError())
        return error;
      if (refusal.empty())
        continue;
      checks_.pop_back();
      refusals.insert(llvm::formatv("cannot measure the target {0} on this machine: {1}",
                                    graph.target.name, refusal));
      for (Campaign &campaign : session_.campaigns)
        campaign.isExhausted |= &campaign.task.target == &graph.target;
    }
    if (checks_.empty())
      return badInput("{0}; to tune for another machine, measure there with --scheduler",
                      *refusals.begin());
    llvm::append_range(result_.notes, refusals);
    return Error::success();
  }

  /// Enough for one attempt, and for more if `available` is ample.
  double secondsToCheck(double available) const {
    double seconds = 0;
    for (const ModelCheck &check : checks_)
      seconds += check.reserve(available / static_cast<double>(checks_.size()));
    return seconds;
  }

  /// Returns whether the search is over for good, and not merely out of time.
  Expected<bool> search(std::optional<double> checking) {
    activity_ = "searching";
    while (!isStopped_ && budget_.trialsLeft > 0) {
      double finals = std::min(secondsForFinals(session_), finalsShare * budget_.seconds);
      bool isExhausted = false;
      Expected<bool> inTime =
          budget_.spend(checking ? *checking + finals : 0, [&] { return runRound(isExhausted); });
      if (!inTime || (!*inTime && !isStopped_) || isExhausted)
        return inTime;
    }
    return true;
  }

  Error runRound(bool &isExhausted) {
    double start = budget_.elapsed();
    if (Error error = train())
      return error;
    // A small round learns sooner, and a large one keeps the cores and the machines busy.
    int64_t size = std::clamp<int64_t>(2 * std::ssize(session_.campaigns), 4, 8);
    size = std::min(std::max(size, 4 * session_.runner.machines()), budget_.trialsLeft);
    std::vector<Share> shares = allocate(session_.campaigns, size);
    isExhausted = shares.empty();

    std::vector<Proposal> proposals;
    for (auto [campaign, trials] : shares) {
      if (Error error = budget_.goOn())
        return error;
      auto found = propose(session_, *campaign, trials, costModel_, random_);
      if (!found)
        return found.takeError();
      campaign->isExhausted = found->empty();
      llvm::append_range(proposals, *found);
    }
    Error error = runTrials(session_, proposals, [&](const Record &record) {
      --budget_.trialsLeft;
      auto [seconds, defaultSeconds] = expectedSeconds();
      isStopped_ |= !observer_.trial(record, seconds, defaultSeconds);
      return isStopped_ ? budget_.endPhase() : Error::success();
    });
    if (!error && !proposals.empty())
      session_.trialSeconds = (budget_.elapsed() - start) / static_cast<double>(proposals.size());
    return error;
  }

  Error train() {
    double start = budget_.elapsed();
    if (session_.options.strategy == Strategy::Random || start < nextTraining_)
      return Error::success();
    // The model keeps the last of very many, so this model's own come last.
    std::vector<const Record *> records, own;
    for (const Record &record : session_.file.records()) {
      auto isOwner = [&](const Campaign &campaign) { return campaign.task.key == record.key; };
      (llvm::any_of(session_.campaigns, isOwner) ? own : records).push_back(&record);
    }
    llvm::append_range(records, own);
    for (const Campaign &campaign : session_.campaigns)
      if (campaign.baselineRecord && session_.options.start != Start::Blind)
        records.push_back(&*campaign.baselineRecord);
    Error error = costModel_.train(records);
    nextTraining_ = start + (budget_.elapsed() - start) / trainingShare;
    return error;
  }

  Error check() {
    activity_ = "timing the finalists";
    // The finals may take the time of a second attempt, but without a first no winner is kept.
    double checking =
        std::clamp(budget_.remaining() - secondsForFinals(session_) / 2, secondsToCheck(0),
                   secondsToCheck(std::max(budget_.remaining(), 0.0)));
    if (Error error = budget_.spend(checking, [&] { return runFinals(session_); }).takeError())
      return error;
    activity_ = "checking the whole model";
    for (auto [number, check] : llvm::enumerate(checks_)) {
      double share = budget_.remaining() / static_cast<double>(checks_.size() - number);
      if (Error error = budget_.spend(0, [&] { return check.challenge(share); }).takeError())
        return error;
      // All that went before is wasted without this, so it may run a little over.
      if (Error error =
              budget_.spend(-0.07 * budget_.seconds, [&] { return check.conclude(); }).takeError())
        return error;
    }
    return Error::success();
  }

  /// With each task's winner, and by default.
  std::pair<double, double> expectedSeconds() const {
    double whole = 0, kernels = 0, saved = 0;
    for (const ModelCheck &check : checks_)
      whole += check.defaultSeconds;
    for (const Campaign &campaign : session_.campaigns) {
      kernels += campaign.totalSeconds();
      saved += campaign.totalSeconds() * (1 - campaign.bestRatio());
    }
    double total = whole > 0 ? whole : kernels;
    return {total * (1 - saved / std::max(total, kernels)), total};
  }

  /// What compiling with the records will now do for `campaign`.
  TaskResult summarize(const Campaign &campaign, RecordedSchedules &schedules) {
    const Task &task = campaign.task;
    Schedule schedule = schedules.find(task.workload(), task.key).value_or(campaign.baseline);
    const Standing *standing = campaign.ledger.find(schedule);
    TaskResult result{task.key, std::ssize(task.kernels), campaign.baseline,
                      schedule, campaign.seconds,         campaign.seconds};
    if (standing && standing->inModel && standing->inModel->status == Status::Ok) {
      result.defaultSeconds = standing->inModel->defaultSeconds;
      result.seconds = standing->inModel->seconds;
    } else if (standing && standing->alone) {
      result.seconds *= standing->alone->ratio();
    }
    if (campaign.trials > 0 && campaign.ledger.ranking().empty())
      result_.notes.push_back("every candidate for " + task.key + " failed; it keeps its default");
    return result;
  }

  TuneResult summarize() {
    RecordedSchedules schedules(session_.file);
    for (const Campaign &campaign : session_.campaigns)
      result_.tasks.push_back(summarize(campaign, schedules));
    for (const ModelCheck &check : checks_) {
      result_.defaultSeconds += check.defaultSeconds;
      result_.seconds += check.defaultSeconds * check.ratio;
      result_.isChecked &= check.isConcluded;
    }
    if (!result_.isChecked)
      std::tie(result_.seconds, result_.defaultSeconds) = expectedSeconds();
    if (!result_.isChecked || llvm::any_of(checks_, std::mem_fn(&ModelCheck::hasUntriedWinners)))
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
  std::deque<ModelCheck> checks_;
  TuneResult result_;
  double nextTraining_ = 0;
  bool isStopped_ = false;
};

} // namespace

Expected<TuneResult> tune(const ModelSource &source, const CompileOptions &compileOptions,
                          const TuneOptions &options, Runner &runner, const Observer &observer) {
  std::string activity = "reading the model";
  Budget budget(options.seconds, options.trials, [&] { return observer.pulse(activity); });
  CompileOptions watched = compileOptions;
  watched.progress = [&](auto...) { return observer.pulse(activity); };
  auto model = Model::load(source, watched, options.inputs);
  if (!model)
    return model.takeError();
  if ((*model)->targets.front().arch == "wasm32")
    return badInput("WebAssembly cannot be tuned, since candidates are measured as native code");
  auto file = RecordFile::openToAppend(options.records);
  if (!file)
    return file.takeError();
  Expected<CostModel> costModel = CostModel::withPrior(options.prior);
  if (!costModel)
    return costModel.takeError();
  Session session(**model, options, runner, **file, budget);
  return Tuner(session, std::move(*costModel), observer, activity).run();
}

} // namespace tenon::autotune
