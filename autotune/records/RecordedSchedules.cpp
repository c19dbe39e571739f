#include "autotune/records/RecordedSchedules.h"

#include "llvm/ADT/StringExtras.h"

namespace tenon::autotune {
namespace {

constexpr llvm::StringLiteral unknownWorkload = "no record has this workload";

/// The product of the extents in a key such as "matmul_8x64x32.9f2c41d07a3be815"; 0 if one is open.
double workOf(StringRef key) {
  double work = 1;
  for (StringRef text : llvm::split(key.rsplit('.').first.rsplit('_').second, 'x')) {
    int64_t extent = 0;
    work *= llvm::to_integer(text, extent, 10) ? static_cast<double>(extent) : 0;
  }
  return work;
}

/// Picks one kernel's schedule from a history, and notes why it could not take a better one.
class Selection {
public:
  Selection(const History &history, Workload workload) : workload_(workload) {
    schedule = select(history);
  }

  std::optional<Schedule> schedule;
  std::string refusal; ///< for the first record that was passed over

private:
  std::optional<Schedule> select(const History &history) {
    for (const Record *record : history.chosen())
      if (accepts(*record))
        return record->schedule;

    // Tuning ended before the whole-model check, so nothing is known of what a new layout costs.
    const Record *best = history.best([&](const Record &record) {
      bool wasReplaced = history.entryOf(record.schedule).inModel != nullptr;
      return !record.changesLayout && !wasReplaced && accepts(record);
    });
    if (best)
      return best->schedule;

    // Every trial also measures the default, so if none beat it, the default is the tuned choice.
    auto isLegal = [&](const Record *record) {
      return !llvm::errorToBool(checkSchedule(workload_, record->schedule).takeError());
    };
    std::vector<const Record *> ranking = history.ranking();
    if (!hasIllegalChoice_ && llvm::any_of(ranking, isLegal))
      return choiceOf(workload_.op).schedule;
    if (!ranking.empty() && refusal.empty())
      accepts(*ranking.front());
    return std::nullopt;
  }

  bool accepts(const Record &record) {
    const std::string &name = record.schedule.name;
    auto isNamed = [&](const Algorithm *algorithm) { return algorithm->name() == name; };
    if (llvm::is_contained(workload_.target.disabledAlgorithms, name))
      return refuse("the recorded algorithm '" + name + "' is turned off");
    if (llvm::none_of(algorithmsFor(workload_), isNamed))
      return refuse("the recorded algorithm '" + name + "' does not apply to this kernel");
    if (Error error = checkSchedule(workload_, record.schedule).takeError()) {
      hasIllegalChoice_ = true;
      return refuse("the recorded schedule is not legal here: " + toString(std::move(error)));
    }
    return true;
  }

  bool refuse(std::string reason) {
    if (refusal.empty())
      refusal = std::move(reason);
    return false;
  }

  Workload workload_;
  bool hasIllegalChoice_ = false;
};

} // namespace

RecordedSchedules::RecordedSchedules(const RecordFile &file, HardwareLookup ownHardware)
    : lookUpHardware_(std::move(ownHardware)) {
  for (const Record &record : file.records())
    recordsByKey_[record.key].push_back(&record);
  use_.unknownLines = file.unknownLines();
}

const Hardware &RecordedSchedules::ownHardwareOf(const Target &target) {
  auto [entry, isNew] = ownHardware_.try_emplace(target.name);
  Hardware &own = entry->second;
  if (isNew)
    own = lookUpHardware_(target);
  if (own.isNamed(target.deviceName))
    return own;
  // The device is on another machine, so only its records can tell its full name and its driver.
  own = {target.deviceName};
  double latest = -1;
  for (const auto &records : recordsByKey_)
    for (const Record *record : records.second)
      if (record->conditions.hardware.isNamed(target.deviceName) && record->time > latest)
        std::tie(own, latest) = std::tie(record->conditions.hardware, record->time);
  return own;
}

const RecordedSchedules::TaskRecords &RecordedSchedules::recordsOf(Workload workload,
                                                                   StringRef key) {
  auto [entry, isNew] = byTask_.try_emplace({key.str(), workload.target.name});
  TaskRecords &task = entry->second;
  if (!isNew)
    return task;

  Platform platform = Platform::of(workload.target);
  std::vector<const Record *> records;
  std::set<std::pair<double, Hardware>> named; // by time
  for (const Record *record : recordsByKey_.lookup(key)) {
    if (record->platform != platform) {
      task.otherPlatform = describeDifference(record->platform, platform);
      continue;
    }
    records.push_back(record);
    if (record->conditions.hardware.isKnown())
      named.emplace(record->time, record->conditions.hardware);
  }

  Hardware own = named.empty() ? Hardware() : ownHardwareOf(workload.target);
  if (!own.isKnown() && !named.empty()) {
    // The module is for another machine. The best guess is the one that was tuned on last.
    own = named.rbegin()->second;
    task.isHardwareAGuess = llvm::any_of(named, [&](auto &use) { return use.second != own; });
  }
  task.wanted = Conditions::of(workload, own);
  for (const Record *record : records)
    task.histories[record->conditions.assuming(own)].add(*record, workload);
  return task;
}

std::optional<Schedule> RecordedSchedules::find(Workload workload, StringRef key) {
  if (choiceOf(workload.op).schedule == plainSchedule())
    return std::nullopt;
  ++use_.kernels;

  const TaskRecords &task = recordsOf(workload, key);
  auto nearestFirst = llvm::to_vector(llvm::make_pointer_range(task.histories));
  llvm::sort(nearestFirst,
             [&](auto *a, auto *b) { return isNearer(a->first, b->first, task.wanted); });
  std::string refusal;
  for (const auto &[measured, history] : llvm::make_pointee_range(nearestFirst)) {
    Selection selection(history, workload);
    if (refusal.empty())
      refusal = selection.refusal;
    if (!selection.schedule)
      continue;
    ++use_.applied;
    remark(key, describeDifference(measured, task.wanted), true);
    remark(key, refusal, true);
    if (task.isHardwareAGuess)
      remark(key, "tuned on " + measured.hardware.str() + ", one of several in the records", true);
    return selection.schedule;
  }

  if (!refusal.empty())
    remark(key, refusal, false);
  else if (!task.histories.empty())
    remark(key, "every recorded trial failed", false);
  else if (!task.otherPlatform.empty())
    remark(key, task.otherPlatform, false);
  else
    remark(key, unknownWorkload.str(), false);
  return std::nullopt;
}

bool RecordedSchedules::predates(ArrayRef<Operation *> kernels, const Target &target) {
  // Keys are hashes, and so do not tell what became of a kernel. But the size of its work or of its
  // result is still there, in one of the kernels that took its place.
  std::set<double> sizes;
  for (Operation *kernel : kernels) {
    std::string key = choiceOf(kernel).key;
    if (recordsByKey_.contains(key) || !isFixed(shapeOf(kernel->getResult(0))))
      return false;
    sizes.insert({workOf(key), static_cast<double>(countOf(shapeOf(kernel->getResult(0))))});
  }
  Platform platform = Platform::of(target);
  auto wasReplaced = [&](const Record *record) {
    bool isOfFirstRelease = !record->conditions.hardware.isKnown();
    return isOfFirstRelease && record->platform == platform &&
           !byTask_.contains({record->key, target.name}) && sizes.contains(workOf(record->key));
  };
  if (llvm::none_of(recordsByKey_, [&](auto &it) { return llvm::any_of(it.second, wasReplaced); }))
    return false;

  llvm::erase_if(use_.remarks, [](const auto &it) { return it.reason == unknownWorkload; });
  for (Operation *kernel : kernels)
    remark(choiceOf(kernel).key, "release 0.1.0 made these records for other kernels; tune again",
           false);
  return true;
}

SiteHistory RecordedSchedules::historyOfSite(StringRef key, const Target &target) {
  askedSites_.emplace(key);
  std::vector<const Record *> records = recordsByKey_.lookup(key);
  llvm::erase_if(records, [&](auto *record) { return record->platform != Platform::of(target); });
  SiteHistory history;
  if (records.empty())
    return history;
  // Of those that are equally near, the latest.
  llvm::sort(records, [](auto *a, auto *b) { return a->time > b->time; });
  Conditions wanted = Conditions::of(target, ownHardwareOf(target));
  auto conditionsOf = [&](const Record *it) { return it->conditions.assuming(wanted.hardware); };
  const Record *nearest = *llvm::min_element(records, [&](auto *a, auto *b) {
    return isNearer(conditionsOf(a), conditionsOf(b), wanted);
  });
  for (const Record *record : records)
    if (conditionsOf(record) == conditionsOf(nearest))
      history.add(*record);
  return history;
}

void RecordedSchedules::remark(StringRef key, std::string reason, bool applied) {
  if (reason.empty())
    return;
  auto found = llvm::find_if(use_.remarks, [&](const RecordUse::Remark &remark) {
    return remark.reason == reason && remark.applied == applied;
  });
  if (found == use_.remarks.end())
    found = use_.remarks.insert(found, {std::move(reason), applied, {}});
  found->keys.push_back(key.str());
}

RecordUse RecordedSchedules::use() const {
  std::set<StringRef> asked(askedSites_.begin(), askedSites_.end());
  for (const auto &[key, target] : llvm::make_first_range(byTask_))
    asked.insert(key);
  RecordUse use = use_;
  use.foreignWorkloads =
      llvm::count_if(recordsByKey_.keys(), [&](StringRef key) { return !asked.contains(key); });
  return use;
}

} // namespace tenon::autotune
