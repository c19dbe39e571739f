#include "autotune/records/History.h"

namespace tenon::autotune {
namespace {

/// The best of many brief measurements is partly luck, so it has more to prove than a finalist.
double assuredRatio(const Record &record) {
  return record.ratio() * (record.stage == Stage::Search ? 1.06 : 1.01);
}

std::vector<const Record *> fastestFirst(const std::map<std::string, Standing> &standings,
                                         const Record *Standing::*kind) {
  std::vector<const Record *> records;
  for (const Standing &standing : llvm::make_second_range(standings))
    if (const Record *record = standing.*kind;
        record && record->status == Status::Ok && !standing.hasFailed)
      records.push_back(record);
  llvm::sort(records, [](auto *a, auto *b) { return a->ratio() < b->ratio(); });
  return records;
}

} // namespace

void Ledger::add(const Record &record) {
  Standing &standing = standings_[record.schedule.str()];
  if (record.status != Status::Ok && record.status != Status::Replaced) {
    standing.hasFailed = true;
    return;
  }
  if (record.stage == Stage::Final)
    lastFinal_ = std::max(lastFinal_, record.time);
  // By time and not by place, so that files may be joined in any order.
  const Record *&known = record.stage == Stage::Model ? standing.inModel : standing.alone;
  if (!known || std::pair(record.stage, record.time) >= std::pair(known->stage, known->time))
    known = &record;
}

const Standing *Ledger::find(const Schedule &schedule) const {
  auto found = standings_.find(schedule.str());
  return found == standings_.end() ? nullptr : &found->second;
}

std::vector<const Record *> Ledger::ranking() const {
  return fastestFirst(standings_, &Standing::alone);
}

const Record *Ledger::winner(Filter admits) const {
  const Record *best = nullptr;
  for (const Record *record : ranking()) {
    // One that missed the finals looks better than the finalists only because its luck has stood.
    bool missedFinals = record->stage == Stage::Search && record->time < lastFinal_;
    if (!missedFinals && assuredRatio(*record) < (best ? assuredRatio(*best) : 1) &&
        admits(*record))
      best = record;
  }
  return best;
}

std::vector<const Record *> Ledger::chosen() const {
  return fastestFirst(standings_, &Standing::inModel);
}

} // namespace tenon::autotune
