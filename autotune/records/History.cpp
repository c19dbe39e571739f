#include "autotune/records/History.h"

namespace tenon::autotune {

void History::add(const Record &original, Workload workload) {
  Record &record = records_.emplace_back(original);
  if (auto algorithm = llvm::expectedToOptional(checkSchedule(workload, record.schedule)))
    record.schedule = (*algorithm)->completed(workload, record.schedule);

  Entry &entry = entries_[record.schedule.str()];
  if (record.status != Status::Ok && record.status != Status::Replaced) {
    entry.hasFailed = true;
    return;
  }
  if (record.stage == Stage::Final)
    lastShortlistTime_ = std::max(lastShortlistTime_, record.time);
  // The time decides which is later, and not the line, so that files may be joined in any order.
  const Record *&known = record.stage == Stage::Model ? entry.inModel : entry.alone;
  if (!known || std::pair(record.stage, record.time) >= std::pair(known->stage, known->time))
    known = &record;
}

History::Entry History::entryOf(const Schedule &schedule) const {
  auto found = entries_.find(schedule.str());
  return found == entries_.end() ? Entry() : found->second;
}

std::vector<const Record *> History::fastestFirst(const Record *Entry::*kind) const {
  std::vector<const Record *> records;
  for (const Entry &entry : llvm::make_second_range(entries_)) {
    const Record *record = entry.*kind;
    if (record && record->status == Status::Ok && !entry.hasFailed)
      records.push_back(record);
  }
  llvm::sort(records, [](auto *a, auto *b) { return a->ratio() < b->ratio(); });
  return records;
}

std::vector<const Record *> History::ranking() const { return fastestFirst(&Entry::alone); }

const Record *History::best(function_ref<bool(const Record &)> accepts) const {
  const Record *best = nullptr;
  for (const Record *record : ranking()) {
    // A trial that was left off a shortlist looked slower than those on it. If it now looks faster,
    // that is only because their times have been corrected and its own has not.
    bool wasLeftOff = record->stage == Stage::Search && record->time < lastShortlistTime_;
    if (wasLeftOff || !record->beatsDefault())
      continue;
    if ((!best || record->pessimisticRatio() < best->pessimisticRatio()) && accepts(*record))
      best = record;
  }
  return best;
}

std::vector<const Record *> History::chosen() const {
  std::vector<const Record *> records = fastestFirst(&Entry::inModel);
  auto rank = [](const Record *record) {
    return std::pair(!record->conditions.hardware.isKnown(), record->ratio());
  };
  llvm::sort(records, [&](auto *a, auto *b) { return rank(a) < rank(b); });
  return records;
}

} // namespace tenon::autotune
