#include "autotune/measure/ModelCheck.h"

namespace tenon::autotune {
namespace {

constexpr double shareOfBudget = 0.2;
constexpr size_t mostTries = 5;

/// A plan is worth a build if it promises to save this share of the model's time.
constexpr double leastPromise = 0.003;

} // namespace

ModelCheck::ModelCheck(Session &session, const Graph &graph)
    : session_(session), timer_(session, graph) {
  auto isInGraph = [&](Operation *kernel) { return graph.module.get()->isAncestor(kernel); };
  for (TaskState &state : session.tasks)
    if (llvm::any_of(state.task.kernels, isInGraph))
      tasks_.push_back(&state);
  isConcluded = tasks_.empty();
}

Expected<std::optional<BuiltPlan>> ModelCheck::build(const Plan &plan) {
  for (const BuiltPlan *built : {&defaults_, &recorded_, &best_})
    if (built->plan == plan)
      return *built;
  return timer_.build(plan);
}

Error ModelCheck::profile() {
  if (tasks_.empty() || session_.budget.shouldStop())
    return Error::success();
  Expected<std::optional<BuiltPlan>> built = timer_.build(defaultPlan(tasks_));
  if (!built || !*built)
    return built.takeError();
  defaults_ = recorded_ = best_ = **built;
  return timer_.profile(defaults_).moveInto(whyUnsupported);
}

double ModelCheck::secondsToTry() const {
  return 1.15 * timer_.secondsToBuild() + timer_.secondsToCompare();
}

double ModelCheck::secondsToConclude() const {
  int64_t withDefaults = recordedPlan(tasks_) == defaults_.plan ? 0 : 1;
  return real(confirmations + withDefaults) * timer_.secondsToCompare();
}

double ModelCheck::secondsNeeded(double available) const {
  if (defaultSeconds() == 0)
    return 0;
  double tries = std::clamp(std::floor(shareOfBudget * available / secondsToTry()), 1.0, 3.0);
  double rebuilding = recordedPlan(tasks_) == best_.plan ? 0 : timer_.secondsToBuild();
  return rebuilding + tries * secondsToTry() + 1.2 * secondsToConclude();
}

Error ModelCheck::tryPlans(double seconds) {
  isRecordedBuilt_ = false;
  if (defaultSeconds() == 0)
    return Error::success();
  lastStartOfTry_ =
      session_.budget.elapsed() + seconds - secondsToConclude() - 0.9 * secondsToTry();
  triesLeft_ = mostTries;

  Expected<std::optional<BuiltPlan>> built = build(recordedPlan(tasks_));
  if (!built || !*built)
    return built.takeError();
  recorded_ = best_ = **built;
  isRecordedBuilt_ = true;

  if (Error error = tryBestSchedules())
    return error;
  return tryLayouts();
}

bool ModelCheck::canTry(const Plan &plan) const {
  return plan != best_.plan && !llvm::is_contained(tried_, plan) && triesLeft_ > 0 &&
         session_.budget.elapsed() < lastStartOfTry_ && !session_.budget.shouldStop();
}

/// Makes `plan` the best if it is probably faster. `conclude` asks for more than that.
Expected<std::optional<Comparison>> ModelCheck::tryPlan(const Plan &plan) {
  Expected<std::optional<BuiltPlan>> built = build(plan);
  if (!built)
    return built.takeError();
  if (!*built)
    return std::nullopt;
  Expected<std::optional<Comparison>> comparison = timer_.compare(best_, **built);
  if (!comparison || !*comparison)
    return comparison;
  tried_.push_back(plan);
  --triesLeft_;
  if (Ratio found = (*comparison)->ratio; found.median + found.standardError < 1)
    best_ = std::move(**built);
  return comparison;
}

/// First all the tasks' best schedules, and then only those that were also faster in the model.
Error ModelCheck::tryBestSchedules() {
  Plan before = best_.plan, plan = withBestSchedules(before);
  if (!canTry(plan))
    return Error::success();
  Expected<std::optional<Comparison>> comparison = tryPlan(plan);
  if (!comparison || !*comparison)
    return comparison.takeError();

  double secondsLost = 0;
  for (auto [state, times] : (*comparison)->kernels) {
    if (times.candidate <= times.reference || plan[state] == before[state])
      continue;
    plan[state] = before[state];
    secondsLost += (times.candidate - times.reference) * real(state->task.launches);
  }
  if (secondsLost <= leastPromise * defaultSeconds() || !canTry(plan))
    return Error::success();
  return tryPlan(plan).takeError();
}

Error ModelCheck::tryLayouts() {
  auto isWorthTrying = [&](const Plan &plan) {
    return expectedGain(best_.plan, plan) > leastPromise * defaultSeconds() && canTry(plan);
  };
  while (true) {
    // A try may change the best plan, and with it the variations.
    std::vector<Plan> plans = layoutPlans(best_.plan);
    auto next = llvm::find_if(plans, isWorthTrying);
    if (next == plans.end())
      return Error::success();
    if (Error error = tryPlan(*next).takeError())
      return error;
  }
}

bool ModelCheck::hasUntriedGains() const {
  Plan plan = recordedPlan(tasks_);
  return tried_.empty() && expectedGain(plan, withBestSchedules(plan)) > 0.01 * defaultSeconds();
}

Error ModelCheck::conclude() {
  if (!isRecordedBuilt_ || session_.budget.shouldStop())
    return Error::success();

  std::optional<Comparison> withDefaults;
  if (best_.plan != recorded_.plan) {
    // The measurement that made it the best does not count: it was picked for looking good.
    Expected<std::optional<Comparison>> withRecorded = timer_.confirm(recorded_, best_);
    if (!withRecorded || !*withRecorded)
      return withRecorded.takeError();
    if (!(*withRecorded)->isClearWin())
      best_ = recorded_;
    else if (recorded_.plan == defaults_.plan)
      withDefaults = *withRecorded;
  }
  if (best_.plan == defaults_.plan)
    return record(defaults_.plan, std::nullopt);

  if (!withDefaults)
    if (Error error = timer_.compare(defaults_, best_).moveInto(withDefaults))
      return error;
  if (!withDefaults)
    return Error::success();
  if (withDefaults->ratio.median >= 1) {
    best_ = defaults_;
    return record(defaults_.plan, std::nullopt);
  }
  timer_.defaultSeconds = withDefaults->referenceSeconds;
  return record(best_.plan, withDefaults);
}

/// Records `plan` as chosen, and any other earlier choice as replaced.
Error ModelCheck::record(const Plan &plan, const std::optional<Comparison> &withDefaults) {
  std::vector<Record> records;
  for (TaskState *state : tasks_) {
    const Schedule &schedule = plan.at(state);
    bool isRecorded = false;
    for (const Record *earlier : state->history.chosen()) {
      if (earlier->schedule == schedule) {
        isRecorded = earlier->conditions == state->conditions;
        continue;
      }
      records.push_back(state->newRecord(earlier->schedule, Stage::Model));
      records.back().status = Status::Replaced;
    }
    if (isRecorded)
      continue;
    Comparison::KernelTimes times{state->seconds, state->seconds};
    if (withDefaults && schedule != state->baseline)
      times = withDefaults->kernels.at(state);
    Record &record = records.emplace_back(state->newRecord(schedule, Stage::Model));
    record.defaultSeconds = times.reference;
    record.seconds = times.candidate;
  }
  recorded_ = best_;
  ratio = withDefaults ? withDefaults->ratio.median : 1;
  isConcluded = true;
  return session_.record(records);
}

} // namespace tenon::autotune
