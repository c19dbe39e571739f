#include "autotune/measure/ModelCheck.h"

#include "autotune/measure/Outputs.h"
#include "autotune/records/RecordedSchedules.h"

namespace tenon::autotune {
namespace {

constexpr double shareOfBudget = 0.2;
constexpr size_t mostAttempts = 5;

/// Tasks that are not being tuned keep what their records say.
class PlannedSchedules : public RecordedSchedules {
public:
  PlannedSchedules(Session &session, const std::map<Campaign *, Schedule> &plan)
      : RecordedSchedules(session.file), session_(session), plan_(plan) {}

  std::optional<Schedule> find(Workload workload, StringRef key) override {
    auto planned = plan_.find(session_.campaignOf(key, workload.target));
    if (planned == plan_.end())
      return RecordedSchedules::find(workload, key);
    if (llvm::errorToBool(checkSchedule(workload, planned->second).takeError()))
      return std::nullopt;
    return planned->second;
  }

private:
  Session &session_;
  const std::map<Campaign *, Schedule> &plan_;
};

/// What neighbouring kernels would have to agree on: sparse or dense, and the size of the blocks.
std::pair<bool, Extent> styleOf(const Campaign &campaign, const Schedule &schedule) {
  const Layout &layout = campaign.space.layoutOf(schedule);
  std::optional<int64_t> inner = layout.innerDimension();
  bool isBlocked = inner && layout.dimensions[*inner].size() > 1;
  return {campaign.space.admit(schedule)->algorithm->isSparse(),
          isBlocked ? layout.runAlong(*inner) : 0};
}

double ratioAlone(const Campaign &campaign, const Schedule &schedule) {
  const Standing *standing = campaign.ledger.find(schedule);
  return standing && standing->alone ? standing->alone->ratio() : 1;
}

} // namespace

ModelCheck::ModelCheck(Session &session, const Graph &graph) : graph(graph), session_(session) {
  for (Campaign &campaign : session.campaigns)
    if (llvm::any_of(campaign.task.kernels,
                     [&](Operation *kernel) { return kernel->getParentOp() == graph.function(); }))
      campaigns_.push_back(&campaign);
  isConcluded = campaigns_.empty();
}

ModelCheck::Plan ModelCheck::defaults() const {
  Plan plan;
  for (Campaign *campaign : campaigns_)
    plan[campaign] = campaign->baseline;
  return plan;
}

ModelCheck::Plan ModelCheck::recorded() const {
  Plan plan = defaults();
  for (auto &[campaign, schedule] : plan)
    if (std::vector<const Record *> chosen = campaign->ledger.chosen(); !chosen.empty())
      schedule = chosen.front()->schedule;
  return plan;
}

ModelCheck::Plan ModelCheck::withWinners() const {
  Plan plan = recorded();
  for (auto &[campaign, schedule] : plan) {
    const Layout &layout = campaign->space.layoutOf(schedule);
    const Record *winner = campaign->ledger.winner(
        [&](const Record &record) { return campaign->space.layoutOf(record.schedule) == layout; });
    if (winner && winner->ratio() < ratioAlone(*campaign, schedule))
      schedule = winner->schedule;
  }
  return plan;
}

std::vector<ModelCheck::Plan> ModelCheck::layoutPlans() const {
  struct Option {
    Plan plan;
    double gain = 0;
  };
  std::map<std::pair<bool, Extent>, Option> byStyle;
  Option greedy{champion_.plan};
  for (const auto &[campaign, current] : champion_.plan) {
    std::set seen{styleOf(*campaign, current)};
    for (const Record *record : campaign->ledger.ranking()) {
      double saving = ratioAlone(*campaign, current) - record->ratio();
      // Alone, a kernel gets none of what it gains when its neighbours change with it.
      if (saving < -0.05)
        break;
      auto style = styleOf(*campaign, record->schedule);
      if (!seen.insert(style).second)
        continue;
      Option &option = byStyle.try_emplace(style, champion_.plan).first->second;
      for (Option *changed : {&option, &greedy}) {
        if (changed == &option || (saving > 0.02 && seen.size() == 2)) {
          changed->plan[campaign] = record->schedule;
          changed->gain += saving * campaign->totalSeconds();
        }
      }
    }
  }
  std::vector<Option> options{greedy};
  llvm::append_range(options, llvm::make_second_range(byStyle));
  llvm::sort(options, [](const Option &a, const Option &b) { return a.gain > b.gain; });
  std::vector<Plan> plans;
  for (const Option &option : options)
    if (option.gain > 0.003 * defaultSeconds && !llvm::is_contained(tried_, option.plan))
      plans.push_back(option.plan);
  return plans;
}

Expected<ModelCheck::Entrant> ModelCheck::build(const Plan &plan) {
  if (baseline_.module.file && plan == baseline_.plan)
    return baseline_;
  double start = session_.budget.elapsed();
  PlannedSchedules schedules(session_, plan);
  Expected<ModelModule> module =
      buildModel(session_.model, graph, schedules, [&] { return session_.budget.goOn(); });
  if (!module)
    return module.takeError();
  buildSeconds_ = session_.budget.elapsed() - start;
  return Entrant{plan, std::move(*module)};
}

Error ModelCheck::time(ArrayRef<const Entrant *> entrants, double seconds,
                       function_ref<Error(const Outcome &)> finished) {
  Request request{.threads = graph.target.threads,
                  .timesSteps = 1,
                  .seconds = seconds,
                  .mostSeconds = 1.5 * seconds};
  auto files = llvm::map_to_vector(entrants, [](const Entrant *e) { return e->module.file; });
  // Before the first run nothing is known of its length, and its plain loops may be slow.
  Expected<Job> job =
      Job::create(graph.target, request, inputs_, files, defaultSeconds > 0 ? defaultSeconds : 60);
  if (!job)
    return job.takeError();
  double start = session_.budget.elapsed();
  return session_.run(*job, [&](size_t, const Outcome &outcome) {
    if (outcome.status == Status::Ok)
      loadSeconds_ = std::max(session_.budget.elapsed() - start - seconds, 0.0) /
                     static_cast<double>(entrants.size());
    return finished(outcome);
  });
}

double ModelCheck::secondsOf(const Campaign &campaign, const Entrant &entrant,
                             const Timing &timing) const {
  double total = 0, count = 0;
  for (auto [key, seconds] : llvm::zip(entrant.module.keys, timing.steps)) {
    if (key == campaign.task.key) {
      total += seconds;
      ++count;
    }
  }
  // A step may be too short for the clock.
  return std::max(total / std::max(count, 1.0), 1e-9);
}

Error ModelCheck::profile(std::string &unsupported) {
  if (campaigns_.empty())
    return Error::success();
  if (Error error = MemoryFile::create(makeInputs(graph.function(), session_.options.inputs))
                        .moveInto(inputs_))
    return error;
  if (Error error = build(defaults()).moveInto(baseline_))
    return error;
  champion_ = baseline_;

  // Something else may have ended the runner, so one failure proves nothing.
  std::string failure;
  for (int tries = 0; tries < 3 && defaultSeconds == 0 && unsupported.empty(); ++tries) {
    Error error = time({&baseline_}, std::min(0.2, session_.budget.seconds / 50),
                       [&](const Outcome &outcome) {
                         (outcome.isUnsupported ? unsupported : failure) = outcome.message;
                         for (const Timing &timing : outcome.timings) {
                           defaultSeconds = timing.median();
                           for (Campaign *campaign : campaigns_) {
                             campaign->seconds = secondsOf(*campaign, baseline_, timing);
                             campaign->isTimedInModel = true;
                           }
                         }
                         return Error::success();
                       });
    if (error)
      return error;
  }
  if (defaultSeconds == 0 && unsupported.empty())
    return badInput("the untuned model fails to run: {0}; if that is for its seeded inputs, give "
                    "real ones with --input or inputs=",
                    failure);
  return Error::success();
}

double ModelCheck::contestSeconds() const {
  double affordable = session_.budget.seconds / 40;
  return std::max(std::min(std::clamp(40 * defaultSeconds, 0.15, 5.0), affordable),
                  6 * defaultSeconds);
}

double ModelCheck::attemptSeconds() const {
  return 1.15 * buildSeconds_ + contestSeconds() + 2 * loadSeconds_;
}

double ModelCheck::reserve(double seconds) const {
  if (defaultSeconds == 0)
    return 0;
  double attempts = std::clamp(std::floor(shareOfBudget * seconds / attemptSeconds()), 1.0, 3.0);
  double rebuilding = recorded() == champion_.plan ? 0 : buildSeconds_;
  return attempts * attemptSeconds() + rebuilding + 1.2 * (contestSeconds() + 2 * loadSeconds_);
}

Expected<std::optional<ModelCheck::Verdict>> ModelCheck::compare(const Entrant &first,
                                                                 const Entrant &second) {
  std::optional<Verdict> verdict;
  Error error = time({&first, &second}, contestSeconds(), [&](const Outcome &outcome) {
    const std::vector<Timing> &timings = outcome.timings;
    if (timings.empty() || compareModel(graph.function(), timings[0].outputs, timings[1].outputs))
      return Error::success();
    verdict = {Ratio(timings[1], timings[0]), timings[0].median()};
    for (Campaign *campaign : campaigns_)
      verdict->kernelSeconds[campaign] = {secondsOf(*campaign, first, timings[0]),
                                          secondsOf(*campaign, second, timings[1])};
    return Error::success();
  });
  if (error)
    return error;
  return verdict;
}

/// Makes `plan` the champion if it is clearly faster.
Expected<std::optional<ModelCheck::Verdict>> ModelCheck::attempt(const Plan &plan) {
  Expected<Entrant> challenger = build(plan);
  if (!challenger)
    return challenger.takeError();
  Expected<std::optional<Verdict>> verdict = compare(champion_, *challenger);
  if (!verdict)
    return verdict;
  tried_.push_back(plan);
  if (*verdict && (*verdict)->whole.median + (*verdict)->whole.error < 1)
    champion_ = std::move(*challenger);
  return verdict;
}

Error ModelCheck::challenge(double seconds) {
  if (defaultSeconds == 0)
    return Error::success();
  double end = session_.budget.elapsed() + seconds - contestSeconds() - 2 * loadSeconds_;
  hasBuiltRecorded_ = false;
  if (Plan standing = recorded(); standing != champion_.plan)
    if (Error error = build(standing).moveInto(champion_))
      return error;
  hasBuiltRecorded_ = true;
  size_t last = tried_.size() + mostAttempts;
  auto canTry = [&](const Plan &plan) {
    return plan != champion_.plan && !llvm::is_contained(tried_, plan) && tried_.size() < last &&
           session_.budget.elapsed() + 0.9 * attemptSeconds() < end;
  };

  if (Plan before = champion_.plan, winners = withWinners(); canTry(winners)) {
    Expected<std::optional<Verdict>> verdict = attempt(winners);
    if (!verdict)
      return verdict.takeError();
    double lost = 0;
    for (auto [campaign, times] : *verdict ? (*verdict)->kernelSeconds : Verdict::Times()) {
      if (times.second > times.first && winners[campaign] != before[campaign]) {
        winners[campaign] = before[campaign];
        lost += (times.second - times.first) * static_cast<double>(campaign->task.kernels.size());
      }
    }
    if (lost > 0.003 * defaultSeconds && canTry(winners))
      if (Error error = attempt(winners).takeError())
        return error;
  }
  for (std::vector<Plan> plans; !(plans = layoutPlans()).empty() && canTry(plans.front());)
    if (Error error = attempt(plans.front()).takeError())
      return error;
  return Error::success();
}

bool ModelCheck::hasUntriedWinners() const {
  Plan winners = withWinners();
  double gain = 0;
  for (const auto &[campaign, schedule] : recorded())
    gain += campaign->totalSeconds() *
            (ratioAlone(*campaign, schedule) - ratioAlone(*campaign, winners[campaign]));
  return tried_.empty() && gain > 0.01 * defaultSeconds;
}

Error ModelCheck::conclude() {
  // The champion is behind the records if there was no time to build what they say.
  if (defaultSeconds == 0 || !hasBuiltRecorded_)
    return Error::success();
  if (champion_.plan == baseline_.plan)
    return record(baseline_.plan, nullptr);
  Expected<std::optional<Verdict>> verdict = compare(baseline_, champion_);
  if (!verdict || !*verdict)
    return verdict.takeError();
  defaultSeconds = (*verdict)->firstSeconds;
  if ((*verdict)->whole.median < 1)
    return record(champion_.plan, &**verdict);
  champion_ = baseline_;
  return record(baseline_.plan, nullptr);
}

Error ModelCheck::record(const Plan &plan, const Verdict *verdict) {
  ratio = verdict ? verdict->whole.median : 1;
  std::vector<Record> records;
  for (Campaign *campaign : campaigns_) {
    const Schedule &schedule = plan.at(campaign);
    bool isKnown = false;
    for (const Record *earlier : campaign->ledger.chosen()) {
      isKnown |= earlier->schedule == schedule;
      if (earlier->schedule != schedule)
        records.emplace_back(campaign->begin(earlier->schedule, Stage::Model)).status =
            Status::Replaced;
    }
    if (isKnown)
      continue;
    Record &record = records.emplace_back(campaign->begin(schedule, Stage::Model));
    record.seconds = record.defaultSeconds = campaign->seconds;
    if (verdict && schedule != campaign->baseline)
      std::tie(record.defaultSeconds, record.seconds) = verdict->kernelSeconds.at(campaign);
  }
  isConcluded = true;
  return session_.record(records);
}

} // namespace tenon::autotune
