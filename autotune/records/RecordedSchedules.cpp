#include "autotune/records/RecordedSchedules.h"

namespace tenon::autotune {
namespace {

struct Conditions {
  int64_t threads, generator;
};

/// Smaller is nearer to what is being compiled.
auto distance(Conditions measured, const Target &target) {
  return std::tuple(measured.threads != target.threads, measured.generator != generatorVersion,
                    std::abs(measured.threads - target.threads),
                    std::abs(measured.generator - generatorVersion), measured.threads,
                    measured.generator);
}

std::string describeDifference(Conditions measured, const Target &target) {
  SmallVector<std::string> parts;
  if (measured.threads != target.threads)
    parts.push_back(llvm::formatv("for {0} thread{1}, not {2}", measured.threads,
                                  measured.threads == 1 ? "" : "s", target.threads));
  if (measured.generator != generatorVersion)
    parts.push_back(llvm::formatv("with {0} generator (version {1}, not {2})",
                                  measured.generator < generatorVersion ? "an older" : "a newer",
                                  measured.generator, generatorVersion));
  return parts.empty() ? "" : "tuned " + llvm::join(parts, " and ");
}

std::string describeDifference(const Platform &measured, const Platform &wanted) {
  if (measured.str() != wanted.str())
    return llvm::formatv("tuned for another target ({0}, not {1})", measured.str(), wanted.str());
  auto lacking = [](StringRef these, StringRef those) {
    SmallVector<StringRef> names(llvm::split(these, ','));
    llvm::erase_if(names, [&](StringRef name) {
      return name.empty() || llvm::is_contained(llvm::split(those, ','), name);
    });
    return llvm::join(names, ", ");
  };
  std::string extra = lacking(measured.features, wanted.features);
  return llvm::formatv("tuned for another instruction set ({0} {1})",
                       extra.empty() ? "without" : "with",
                       extra.empty() ? lacking(wanted.features, measured.features) : extra);
}

/// What the whole model chose. Where tuning ended before that check, a clear winner that leaves its
/// neighbours alone, or else the default, which every trial measures. `refusal` takes the reason if
/// a better schedule was not legal.
std::optional<Schedule> bestOf(const Ledger &ledger, Workload workload, const Schedule &standard,
                               std::string &refusal) {
  auto isLegal = [&](const Record &record) {
    Error error = checkSchedule(workload, record.schedule).takeError();
    if (!error)
      return true;
    std::string text = toString(std::move(error));
    if (refusal.empty())
      refusal = "the recorded schedule is not legal here: " + text;
    return false;
  };
  for (const Record *record : ledger.chosen())
    if (isLegal(*record))
      return record->schedule;
  const Record *winner = ledger.winner([&](const Record &record) {
    return !record.changesLayout && !ledger.find(record.schedule)->inModel && isLegal(record);
  });
  if (winner)
    return winner->schedule;
  if (refusal.empty() && llvm::any_of(ledger.ranking(), [&](auto *r) { return isLegal(*r); })) {
    refusal.clear();
    return standard;
  }
  return std::nullopt;
}

} // namespace

RecordedSchedules::RecordedSchedules(const RecordFile &file) {
  for (const Record &record : file.records())
    recordsByKey_[record.key].push_back(&record);
  use_.unknownLines = file.unknownLines();
}

std::optional<Schedule> RecordedSchedules::find(Workload workload, StringRef key) {
  const Target &target = workload.target;
  Schedule standard = choiceOf(workload.op).schedule;
  if (standard == plainSchedule())
    return std::nullopt;
  ++use_.kernels;
  asked_.insert(key.str());

  Platform platform = Platform::of(target);
  std::string refusal, foreign;
  std::map<decltype(distance({}, target)), std::pair<Conditions, Ledger>> nearestFirst;
  for (const Record *record : recordsByKey_.lookup(key)) {
    if (record->platform == platform) {
      Conditions conditions{record->threads, record->generator};
      auto &[measured, ledger] = nearestFirst[distance(conditions, target)];
      measured = conditions;
      ledger.add(*record);
    } else if (foreign.empty()) {
      foreign = describeDifference(record->platform, platform);
    }
  }

  for (const auto &[measured, ledger] : llvm::make_second_range(nearestFirst)) {
    std::string illegal;
    std::optional<Schedule> best = bestOf(ledger, workload, standard, illegal);
    if (refusal.empty())
      refusal = illegal;
    if (!best)
      continue;
    ++use_.applied;
    for (const std::string &reason : {describeDifference(measured, target), refusal})
      if (!reason.empty())
        remark(key, reason, true);
    return best;
  }
  remark(key,
         !refusal.empty()        ? refusal
         : !nearestFirst.empty() ? "every recorded trial failed"
         : !foreign.empty()      ? foreign
                                 : "no record has this workload",
         false);
  return std::nullopt;
}

void RecordedSchedules::remark(StringRef key, std::string reason, bool applied) {
  auto found = llvm::find_if(use_.remarks, [&](const RecordUse::Remark &remark) {
    return remark.reason == reason && remark.applied == applied;
  });
  if (found == use_.remarks.end())
    found = use_.remarks.insert(found, {std::move(reason), applied, {}});
  found->keys.push_back(key.str());
}

RecordUse RecordedSchedules::use() const {
  RecordUse use = use_;
  use.foreignWorkloads = llvm::count_if(recordsByKey_.keys(),
                                        [&](StringRef key) { return !asked_.contains(key.str()); });
  return use;
}

} // namespace tenon::autotune
