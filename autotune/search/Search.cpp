// Evolution over the cost model's predictions:
//
//   pool = what was good here and in other tasks, and some random schedules
//   for each generation:  add to the pool mutants and crosses of its best
//   measure the pool's best, and now and then a schedule that the model does not favour
#include "autotune/search/Search.h"

#include "ir/weights/Sparsity.h"

namespace tenon::autotune {
namespace {

constexpr size_t elite = 16, children = 48;
constexpr int generations = 5;

/// One pick in so many explores; one round in so many may change the layout, which pays off only
/// if the whole model agrees.
constexpr uint64_t exploringOdds = 6, layoutOdds = 4;

struct Member {
  Candidate candidate;
  Features features;
  double seconds = 0;
};

class Pool {
public:
  Pool(const Campaign &campaign, const CostModel &model, bool keepsLayout)
      : campaign_(campaign), model_(model), keepsLayout_(keepsLayout) {}

  /// Null if `schedule` is illegal or was offered before.
  const Member *offer(const Schedule &schedule) {
    if (!offered_.insert(schedule.str()).second)
      return nullptr;
    std::optional<Candidate> candidate = campaign_.space.admit(schedule);
    if (!candidate || (keepsLayout_ && campaign_.space.changesLayout(schedule)))
      return nullptr;
    return &members_.emplace_back(*candidate, featuresOf(campaign_.task, *candidate));
  }

  /// Offers what `make` gives until `count` are admitted and `isWanted`, and returns those.
  std::vector<const Member *> grow(size_t count, size_t attempts, function_ref<Schedule()> make,
                                   function_ref<bool(const Member &)> isWanted = nullptr) {
    std::vector<const Member *> added;
    for (; attempts > 0 && added.size() < count; --attempts)
      if (const Member *member = offer(make()); member && (!isWanted || isWanted(*member)))
        added.push_back(member);
    return added;
  }

  /// Predicts the newcomers, and brings `ranking` up to date.
  Error rank() {
    auto newcomers = llvm::drop_begin(members_, ranking.size());
    auto rows = llvm::map_to_vector(newcomers, [](const Member &m) { return &m.features; });
    Expected<std::vector<double>> seconds = model_.predict(campaign_.task, rows);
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
  const Campaign &campaign_;
  const CostModel &model_;
  bool keepsLayout_;
  std::set<std::string> offered_;
  std::deque<Member> members_;
};

class Search {
public:
  Search(const Session &session, Campaign &campaign, const CostModel &model, Random &random,
         bool keepsLayout)
      : session_(session), campaign_(campaign), space_(campaign.space), random_(random),
        pool_(campaign, model, keepsLayout),
        knowsDefault_(session.options.start == Start::Default) {}

  Expected<std::vector<Proposal>> propose(size_t count) {
    if (session_.options.strategy == Strategy::XgBoost) {
      if (Error error = evolve())
        return error;
      pickByModel(count);
    }
    pickFrom(count - picked_.size(), 4000, [&] { return space_.sample(random_); });
    if (Error error = pool_.rank())
      return error;
    std::vector<Proposal> proposals;
    for (const Member *member : picked_)
      proposals.push_back({&campaign_, member->candidate.schedule, member->seconds});
    return proposals;
  }

private:
  void seed() {
    if (knowsDefault_)
      for (const Schedule &schedule : space_.defaults())
        if (const Member *member = pool_.offer(schedule))
          defaults_.push_back(member);
    for (const Schedule &schedule : campaign_.population)
      pool_.offer(schedule);
    for (const Campaign &other : session_.campaigns) {
      std::vector<const Record *> ranking = other.ledger.ranking();
      for (const Record *record : ArrayRef(ranking).take_front(&other == &campaign_ ? 8 : 1))
        pool_.offer(space_.adopt(record->schedule));
    }
    size_t strangers = campaign_.population.empty() ? 256 : 32;
    pool_.grow(strangers, 12 * strangers, [&] { return space_.sample(random_); });
  }

  Error evolve() {
    seed();
    auto parent = [&]() -> const Schedule & {
      return pool_.ranking[random_() % std::min(elite, pool_.ranking.size())]->candidate.schedule;
    };
    auto child = [&] {
      const Schedule &first = parent();
      return space_.mutate(
          random_() % 3 ? first : space_.adopt(Space::cross(first, parent(), random_)), random_);
    };
    for (int left = generations * (campaign_.population.empty() ? 2 : 1); left >= 0; --left) {
      if (Error error = pool_.rank())
        return error;
      if (left > 0 && !pool_.ranking.empty())
        pool_.grow(children, 4 * children, child);
    }
    campaign_.population.clear();
    for (const Member *member : ArrayRef(pool_.ranking).take_front(elite))
      campaign_.population.push_back(member->candidate.schedule);
    return Error::success();
  }

  void pickByModel(size_t count) {
    // Estimates compare algorithms less well than schedules, so a near rival gets its chance.
    for (const Member *member : defaults_)
      if (picked_.size() < count && isNew(*member) &&
          member->seconds < 1.5 * pool_.ranking.front()->seconds)
        picked_.push_back(member);

    for (size_t left = count - picked_.size(); left > 0; --left)
      if (campaign_.trials >= 4 && random_() % exploringOdds == 0)
        explore();

    // Many schedules differ only where it cannot matter, so those that look alike come last.
    std::multiset<double> looks;
    for (const Member *member : pool_.ranking)
      if (!isNew(*member))
        looks.insert(member->candidate.estimate.time.cycles());
    auto doubted = [&](const Member *member) {
      auto alike = static_cast<double>(looks.count(member->candidate.estimate.time.cycles()));
      return member->seconds * (1 + 0.02 * alike);
    };
    auto untried = llvm::filter_to_vector(pool_.ranking, [&](auto *m) { return isNew(*m); });
    while (picked_.size() < count && !untried.empty()) {
      auto *best =
          llvm::min_element(untried, [&](auto *a, auto *b) { return doubted(a) < doubted(b); });
      if (space_.suitsAll((*best)->candidate.schedule))
        picked_.push_back(*best);
      looks.insert((*best)->candidate.estimate.time.cycles());
      untried.erase(best);
    }
  }

  /// A neighbour of the best so far, whatever the model thinks of it, or any schedule at all.
  void explore() {
    std::vector<const Record *> ranking = campaign_.ledger.ranking();
    bool staysNear = !ranking.empty() && random_() % 3 > 0;
    pickFrom(1, 200, [&] {
      return staysNear ? space_.mutate(ranking.front()->schedule, random_) : space_.sample(random_);
    });
  }

  void pickFrom(size_t count, size_t attempts, function_ref<Schedule()> make) {
    llvm::append_range(picked_, pool_.grow(count, attempts, make, [&](const Member &member) {
      return isNew(member) && space_.suitsAll(member.candidate.schedule);
    }));
  }

  bool isNew(const Member &member) const {
    const Schedule &schedule = member.candidate.schedule;
    return !campaign_.hasTried(schedule) && !llvm::is_contained(picked_, &member) &&
           (schedule != campaign_.baseline || session_.options.start == Start::Blind);
  }

  const Session &session_;
  Campaign &campaign_;
  const Space &space_;
  Random &random_;
  Pool pool_;
  bool knowsDefault_;
  std::vector<const Member *> defaults_, picked_;
};

} // namespace

Expected<std::vector<Proposal>> propose(const Session &session, Campaign &campaign, int64_t count,
                                        const CostModel &model, Random &random) {
  // The first round is free, so that a close call between dense and sparse is measured at once.
  bool isFirst = campaign.trials == 0 && session.options.start == Start::Default &&
                 sparsityOf(campaign.task.kernels.front());
  if (!isFirst && random() % layoutOdds != 0) {
    auto proposals = Search(session, campaign, model, random, true).propose(count);
    if (!proposals || !proposals->empty())
      return proposals;
  }
  return Search(session, campaign, model, random, false).propose(count);
}

} // namespace tenon::autotune
