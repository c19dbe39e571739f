// Evolution over the cost model's predictions:
//
//   population = what was good here and in other tasks, and some random schedules
//   for each generation:  add mutations and crossovers of its best
//   propose its best, and now and then a schedule that the model does not favour
#include "autotune/search/Search.h"

#include "ir/weights/Sparsity.h"

namespace tenon::autotune {
namespace {

constexpr size_t eliteSize = 16, children = 48;
constexpr int generations = 5;

/// One pick in this many ignores the cost model.
constexpr uint64_t exploringOdds = 6;

/// One round in this many may change the result's layout. Such a schedule is of use only if the
/// whole model is faster with it, which it seldom is.
constexpr uint64_t layoutOdds = 4;

struct Member {
  Candidate candidate;
  Features features;
  double seconds = 0; ///< as predicted
};

/// Legal schedules, each once, ranked by their predicted times.
class Population {
public:
  Population(const TaskState &state, const CostModel &model, bool keepsLayout)
      : state_(state), model_(model), keepsLayout_(keepsLayout) {}

  /// Null if `schedule` is illegal or was offered before.
  const Member *offer(const Schedule &schedule) {
    if (!offered_.insert(schedule.str()).second)
      return nullptr;
    std::optional<Candidate> candidate = state_.space.candidateOf(schedule);
    if (!candidate || (keepsLayout_ && state_.space.changesLayout(schedule)))
      return nullptr;
    return &members_.emplace_back(*candidate, featuresOf(state_.task, *candidate));
  }

  /// Offers what `make` gives until `count` have joined that `isWanted`, and returns those.
  std::vector<const Member *> grow(size_t count, size_t attempts, function_ref<Schedule()> make,
                                   function_ref<bool(const Member &)> isWanted = nullptr) {
    std::vector<const Member *> added;
    for (; attempts > 0 && added.size() < count; --attempts)
      if (const Member *member = offer(make()); member && (!isWanted || isWanted(*member)))
        added.push_back(member);
    return added;
  }

  /// Predicts the times of new members, and brings `ranking` up to date.
  Error rank() {
    auto newcomers = llvm::drop_begin(members_, ranking.size());
    auto rows = llvm::map_to_vector(newcomers, [](const Member &m) { return &m.features; });
    Expected<std::vector<double>> seconds = model_.predict(state_.task, state_.conditions, rows);
    if (!seconds)
      return seconds.takeError();
    for (auto [member, predicted] : llvm::zip(newcomers, *seconds)) {
      member.seconds = predicted;
      ranking.push_back(&member);
    }
    llvm::sort(ranking, [](auto *a, auto *b) { return a->seconds < b->seconds; });
    return Error::success();
  }

  std::vector<const Member *> ranking; ///< the fastest first

private:
  const TaskState &state_;
  const CostModel &model_;
  bool keepsLayout_;
  std::set<std::string> offered_;
  std::deque<Member> members_;
};

class Search {
public:
  Search(const Session &session, TaskState &state, const CostModel &model, Random &random,
         bool keepsLayout)
      : session_(session), state_(state), space_(state.space), random_(random),
        population_(state, model, keepsLayout),
        knowsDefault_(session.options.start == Start::Default) {}

  Expected<std::vector<Proposal>> propose(size_t count) {
    if (session_.options.strategy == Strategy::XgBoost) {
      if (Error error = evolve())
        return error;
      pickByModel(count);
    }
    pickFrom(count - picked_.size(), 4000, [&] { return space_.sample(random_); });
    if (Error error = population_.rank())
      return error;
    std::vector<Proposal> proposals;
    for (const Member *member : picked_)
      proposals.push_back({&state_, member->candidate.schedule, member->seconds});
    return proposals;
  }

private:
  void seed() {
    if (knowsDefault_)
      for (const Schedule &schedule : space_.defaults())
        if (const Member *member = population_.offer(schedule))
          defaults_.push_back(member);
    for (const Schedule &schedule : state_.elite)
      population_.offer(schedule);
    for (const TaskState &other : session_.tasks) {
      std::vector<const Record *> ranking = other.history.ranking();
      for (const Record *record : ArrayRef(ranking).take_front(&other == &state_ ? 8 : 1))
        population_.offer(space_.adapt(record->schedule));
    }
    size_t randomMembers = state_.elite.empty() ? 256 : 32;
    population_.grow(randomMembers, 12 * randomMembers, [&] { return space_.sample(random_); });
  }

  Error evolve() {
    seed();
    auto parent = [&]() -> const Schedule & {
      return population_.ranking[random_() % std::min(eliteSize, population_.ranking.size())]
          ->candidate.schedule;
    };
    auto child = [&] {
      Schedule schedule = parent();
      if (random_() % 3 == 0)
        schedule = space_.adapt(SearchSpace::cross(schedule, parent(), random_));
      return space_.mutate(schedule, random_);
    };
    for (int left = generations * (state_.elite.empty() ? 2 : 1); left >= 0; --left) {
      if (Error error = population_.rank())
        return error;
      if (left > 0 && !population_.ranking.empty())
        population_.grow(children, 4 * children, child);
    }
    state_.elite.clear();
    for (const Member *member : ArrayRef(population_.ranking).take_front(eliteSize))
      state_.elite.push_back(member->candidate.schedule);
    return Error::success();
  }

  void pickByModel(size_t count) {
    pickRivalAlgorithms(count);
    for (size_t left = count - picked_.size(); left > 0; --left)
      if (state_.trials >= 4 && random_() % exploringOdds == 0)
        explore();
    pickFastest(count);
  }

  /// Estimates rank the schedules of one algorithm better than they rank algorithms. So each
  /// algorithm's default is measured, unless it is predicted to be far slower than the best.
  void pickRivalAlgorithms(size_t count) {
    for (const Member *member : defaults_)
      if (picked_.size() < count && isNew(*member) &&
          member->seconds < 1.5 * population_.ranking.front()->seconds)
        picked_.push_back(member);
  }

  /// Schedules with the very same estimate tend to differ only in knobs that do not matter. For
  /// variety, a candidate's predicted time is raised for each such twin that has been tried.
  void pickFastest(size_t count) {
    auto cyclesOf = [](const Member *member) { return member->candidate.estimate.time.cycles(); };
    std::multiset<double> triedCycles;
    std::vector<const Member *> untried;
    for (const Member *member : population_.ranking) {
      if (isNew(*member))
        untried.push_back(member);
      else
        triedCycles.insert(cyclesOf(member));
    }
    auto penalizedSeconds = [&](const Member *member) {
      auto twins = static_cast<double>(triedCycles.count(cyclesOf(member)));
      return member->seconds * (1 + 0.02 * twins);
    };
    while (picked_.size() < count && !untried.empty()) {
      auto best = std::ranges::min_element(untried, {}, penalizedSeconds);
      if (space_.isLegalForAllKernels((*best)->candidate.schedule))
        picked_.push_back(*best);
      triedCycles.insert(cyclesOf(*best));
      untried.erase(best);
    }
  }

  /// Picks a mutation of the best so far, or else any schedule at all, whatever is predicted.
  void explore() {
    std::vector<const Record *> ranking = state_.history.ranking();
    bool staysNear = !ranking.empty() && random_() % 3 > 0;
    pickFrom(1, 200, [&] {
      return staysNear ? space_.mutate(ranking.front()->schedule, random_) : space_.sample(random_);
    });
  }

  void pickFrom(size_t count, size_t attempts, function_ref<Schedule()> make) {
    llvm::append_range(picked_, population_.grow(count, attempts, make, [&](const Member &member) {
      return isNew(member) && space_.isLegalForAllKernels(member.candidate.schedule);
    }));
  }

  bool isNew(const Member &member) const {
    const Schedule &schedule = member.candidate.schedule;
    return !state_.hasTried(schedule) && !llvm::is_contained(picked_, &member) &&
           (schedule != state_.baseline || session_.options.start == Start::Blind);
  }

  const Session &session_;
  TaskState &state_;
  const SearchSpace &space_;
  Random &random_;
  Population population_;
  bool knowsDefault_;
  std::vector<const Member *> defaults_, picked_;
};

} // namespace

Expected<std::vector<Proposal>> propose(const Session &session, TaskState &state, int64_t count,
                                        const CostModel &model, Random &random) {
  // Dense and sparse schedules differ in layout, and which is faster should be measured at once.
  bool isFirstSparseRound = state.trials == 0 && session.options.start == Start::Default &&
                            sparsityOf(state.task.kernels.front());
  if (!isFirstSparseRound && random() % layoutOdds != 0) {
    auto proposals = Search(session, state, model, random, /*keepsLayout=*/true).propose(count);
    if (!proposals || !proposals->empty())
      return proposals;
  }
  return Search(session, state, model, random, /*keepsLayout=*/false).propose(count);
}

} // namespace tenon::autotune
