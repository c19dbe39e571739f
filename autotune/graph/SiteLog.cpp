#include "autotune/graph/SiteLog.h"

namespace tenon::autotune {
namespace {

/// A site is worth trying if it takes this share of a run.
constexpr double leastShare = 0.005;

/// A value is worth a check if its site took less than this much of the time.
constexpr double promisingRatio = 0.98;

/// Each of `ranked` that shares no node with one before it.
template <typename Rank>
Changes disjoint(const std::multimap<Rank, Change> &ranked) {
  Changes changes;
  std::set<StringRef> taken;
  for (Change change : llvm::make_second_range(ranked)) {
    const std::set<std::string> &nodes = change.site->nodes;
    if (llvm::any_of(nodes, [&](StringRef node) { return taken.contains(node); }))
      continue;
    taken.insert(nodes.begin(), nodes.end());
    changes.push_back(change);
  }
  return changes;
}

} // namespace

SiteHistory SiteLog::historyOf(StringRef key) const {
  SiteHistory history;
  for (const Record &record : file_.records())
    if (record.key == key && record.platform == platform_ &&
        record.conditions.assuming(hardware()) == conditions_)
      history.add(record);
  return history;
}

bool SiteLog::isOpen(const Site &site) const {
  return !historyOf(site.key).decision &&
         llvm::none_of(site.nodes, [&](const std::string &node) { return pins_.contains(node); });
}

Changes SiteLog::untried(ArrayRef<Site> sites, function_ref<double(const Site &)> shareOf) const {
  std::multimap<std::pair<size_t, double>, Change> ranked;
  for (const Site &site : sites) {
    SiteHistory history = historyOf(site.key);
    auto left = llvm::filter_to_vector(site.values, [&](int64_t value) {
      return value != site.value && !history.trials.contains(value);
    });
    if (left.empty() || !isOpen(site) || shareOf(site) < leastShare)
      continue;
    auto distance = [&](int64_t value) { return std::abs(value - site.value); };
    ranked.insert(
        {{history.trials.size(), -shareOf(site)}, {&site, std::ranges::min(left, {}, distance)}});
  }
  return disjoint(ranked);
}

Changes SiteLog::promising(ArrayRef<Site> sites) const {
  std::multimap<double, Change> ranked;
  for (const Site &site : sites) {
    SiteHistory history = historyOf(site.key);
    for (auto [value, trial] : history.trials)
      if (trial->status == Status::Ok && trial->ratio() < promisingRatio && isOpen(site) &&
          llvm::is_contained(site.values, value))
        ranked.insert(
            {(trial->seconds - trial->defaultSeconds) * real(site.count), {&site, value}});
  }
  return disjoint(ranked);
}

std::vector<Record> SiteLog::newRecords(const Changes &changes, Stage stage, Status status,
                                        StringRef message) const {
  std::vector<Record> records;
  for (auto [site, value] : changes)
    records.push_back({.key = site->key,
                       .platform = platform_,
                       .conditions = conditions_,
                       .schedule = scheduleOfValue(site->name, value),
                       .stage = stage,
                       .status = status,
                       .message = message.str(),
                       .time = secondsSince1970()});
  return records;
}

} // namespace tenon::autotune
