#include "autotune/graph/GraphSearch.h"

#include "autotune/graph/SiteLog.h"
#include "autotune/measure/Identify.h"
#include "autotune/measure/ModelTimer.h"
#include "autotune/records/RecordedSchedules.h"

namespace tenon::autotune {
namespace {

/// Of the budget, from the call's start.
constexpr double searchShare = 0.4;

/// The shortest search takes about this many times as long as loading the model.
constexpr double leastLoads = 10;

/// The time of one place of `site`: that of the steps which compute its nodes.
double secondsOf(const Site &site, const BuiltPlan &built, ArrayRef<double> steps) {
  double total = 0;
  for (auto [nodes, seconds] : llvm::zip(built.module.nodes, steps))
    if (llvm::any_of(nodes, [&](const std::string &node) { return site.nodes.contains(node); }))
      total += seconds;
  return std::max(total / real(site.count), 1e-9);
}

class GraphSearch {
public:
  GraphSearch(const ModelRecipe &recipe, ArrayRef<Site> sites, Session &session, const SiteLog &log)
      : recipe_(recipe), sites_(sites), session_(session), budget_(session.budget), log_(log),
        timer_(session, session.model.graphs.front()) {}

  Error run() {
    if (log_.untried(sites_, [](const Site &) { return 1; }).empty() &&
        log_.promising(sites_).empty())
      return Error::success();
    budget_.startPhase((1 - searchShare) * budget_.seconds);
    if (Error error = profile())
      return error;
    // If the machine cannot run the target, the tuner says so later.
    if (timer_.defaultSeconds == 0)
      return Error::success();
    for (Changes changes = nextRound(); !changes.empty() && hasTimeToTry(); changes = nextRound())
      if (Error error = tryOut(changes))
        return error;
    return conclude(log_.promising(sites_));
  }

private:
  Error profile() {
    Expected<std::optional<BuiltPlan>> built = timer_.build({});
    if (!built || !*built)
      return built.takeError();
    reference_ = **built;
    buildSeconds_ = 1.5 * timer_.secondsToBuild();
    return timer_.profile(reference_).takeError();
  }

  Changes nextRound() const {
    return log_.untried(sites_, [&](const Site &site) {
      return secondsOf(site, reference_, timer_.defaultSteps) * real(site.count) /
             timer_.defaultSeconds;
    });
  }

  /// For one more round, and then the conclusion.
  bool hasTimeToTry() {
    double seconds = 2 * buildSeconds_ + (1 + confirmations) * timer_.secondsToCompare();
    return budget_.elapsed() + 1.2 * seconds < searchShare * budget_.seconds &&
           !budget_.shouldStop();
  }

  Expected<std::optional<ModelModule>> compile(const Changes &changes) {
    auto shouldStop = [&] { return budget_.shouldStop(); };
    ModelRecipe recipe = recipe_;
    recipe.options.dump.clear();
    recipe.options.progress = [&](auto...) { return !shouldStop(); };
    Expected<ShapedModel> changed = ShapedModel::load(recipe, [&](StringRef key, const Target &) {
      auto change = llvm::find_if(changes, [&](Change it) { return it.site->key == key; });
      return change == changes.end() ? log_.historyOf(key).value() : change->value;
    });
    if (!changed)
      return changed.takeError();
    RecordedSchedules schedules(session_.file, [&](const Target &) { return log_.hardware(); });
    return buildModel(*changed->model, changed->model->graphs.front(), schedules, shouldStop);
  }

  /// Nothing if the phase ends first, or if the compiler refuses, which is recorded.
  Expected<std::optional<BuiltPlan>> build(const Changes &changes, Stage stage) {
    double start = budget_.elapsed();
    std::optional<ModelModule> module;
    auto recordRefusal = [&](std::unique_ptr<Failure> failure) -> Error {
      if (failure->fault == Fault::System)
        return Error(std::move(failure));
      if (budget_.shouldStop())
        return Error::success();
      return session_.record(log_.newRecords(changes, stage, Status::Unbuildable, failure->text));
    };
    if (Error error = llvm::handleErrors(compile(changes).moveInto(module), recordRefusal))
      return error;
    buildSeconds_ = budget_.elapsed() - start;
    if (!module)
      return std::nullopt;
    return BuiltPlan{{}, std::move(*module)};
  }

  Error tryOut(const Changes &changes) {
    Expected<std::optional<BuiltPlan>> built = build(changes, Stage::Search);
    if (!built || !*built)
      return built.takeError();
    Expected<std::optional<Comparison>> comparison = timer_.compare(reference_, **built);
    if (!comparison || !*comparison)
      return comparison.takeError();
    if ((*comparison)->candidateSteps.empty())
      return session_.record(log_.newRecords(changes, Stage::Search, Status::Wrong,
                                             "the model failed, or gave other outputs"));
    return session_.record(timedRecords(changes, Stage::Search, **built, **comparison));
  }

  Error conclude(const Changes &changes) {
    if (changes.empty())
      return Error::success();
    Expected<std::optional<BuiltPlan>> built = build(changes, Stage::Model);
    if (!built || !*built)
      return built.takeError();
    Expected<std::optional<Comparison>> worst = timer_.confirm(reference_, **built);
    if (!worst || !*worst)
      return worst.takeError();
    if (!(*worst)->isClearWin())
      return session_.record(log_.newRecords(changes, Stage::Model, Status::Replaced));

    // The sites share out what the whole model saved, which includes their effect on neighbours.
    std::vector<Record> records = timedRecords(changes, Stage::Model, **built, **worst);
    double spent = 0, saved = (*worst)->referenceSeconds * (1 - (*worst)->ratio.median);
    for (auto [record, change] : llvm::zip(records, changes))
      spent += record.seconds * real(change.site->count);
    for (Record &record : records)
      record.defaultSeconds = record.seconds * (1 + saved / spent);
    return session_.record(records);
  }

  std::vector<Record> timedRecords(const Changes &changes, Stage stage, const BuiltPlan &built,
                                   const Comparison &comparison) const {
    std::vector<Record> records = log_.newRecords(changes, stage);
    for (auto [record, change] : llvm::zip(records, changes)) {
      record.defaultSeconds = secondsOf(*change.site, reference_, comparison.referenceSteps);
      record.seconds = secondsOf(*change.site, built, comparison.candidateSteps);
    }
    return records;
  }

  const ModelRecipe &recipe_;
  ArrayRef<Site> sites_;
  Session &session_;
  Budget &budget_;
  const SiteLog &log_;
  ModelTimer timer_;
  BuiltPlan reference_;
  double buildSeconds_ = 0; ///< to load and build the model once
};

bool maySearch(const Model &model, const TuneOptions &options, const Budget &budget) {
  return model.graphs.size() == 1 && model.targets.size() == 1 && options.checks &&
         !options.tasks && options.start == Start::Default && options.trials == INT64_MAX &&
         leastLoads * budget.elapsed() < searchShare * budget.seconds;
}

Error search(const ModelRecipe &recipe, ShapedModel &shaped, const Hardware &hardware,
             const TuneOptions &options, Runner &runner, RecordFile &file, Budget &budget) {
  // Choices that were made under other conditions are no more than a fallback, and are tried anew.
  SiteLog log(file, shaped.model->targets.front(), hardware, recipe.options);
  if (Error error = shaped.reshape(
          recipe, [&](StringRef key, const Target &) { return log.historyOf(key).value(); }))
    return error;
  Session session(*shaped.model, options, runner, file, budget);
  session.hardware[&shaped.model->targets.front()] = hardware;
  return GraphSearch(recipe, shaped.sites, session, log).run();
}

Expected<std::vector<ChoiceResult>> applyRecords(const ModelRecipe &recipe, ShapedModel &shaped,
                                                 RecordedSchedules recorded) {
  if (Error error = shaped.reshape(recipe, [&](StringRef key, const Target &target) {
        return recorded.historyOfSite(key, target).value();
      }))
    return error;
  std::vector<ChoiceResult> results;
  for (const Site &site : shaped.sites) {
    if (site.value == site.byDefault)
      continue;
    const Record &record = *recorded.historyOfSite(site.key, *site.target).decision;
    results.push_back(
        {site.key, site.count, site.byDefault, site.value, record.defaultSeconds, record.seconds});
  }
  return results;
}

} // namespace

Expected<std::vector<ChoiceResult>> tuneGraph(const ModelRecipe &recipe, ShapedModel &shaped,
                                              const TuneOptions &options, Runner &runner,
                                              RecordFile &file, Budget &budget) {
  if (shaped.sites.empty())
    return std::vector<ChoiceResult>();
  bool searches = maySearch(*shaped.model, options, budget);
  llvm::StringMap<Hardware> hardware;
  for (const Target &target : shaped.model->targets)
    if (Error error = identifyHardware(runner, target, budget).moveInto(hardware[target.name]))
      return error;
  auto hardwareOf = [&](const Target &target) { return hardware.lookup(target.name); };
  if (searches)
    if (Error error = search(recipe, shaped, hardwareOf(shaped.model->targets.front()), options,
                             runner, file, budget))
      return error;
  budget.startPhase(-HUGE_VAL);
  return applyRecords(recipe, shaped, RecordedSchedules(file, hardwareOf));
}

} // namespace tenon::autotune
