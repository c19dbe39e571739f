#include "autotune/records/SiteHistory.h"

namespace tenon::autotune {
namespace {

constexpr const char *valueKnob = "value";

} // namespace

Schedule scheduleOfValue(StringRef name, int64_t value) {
  return {name.str(), {{valueKnob, value}}};
}

void SiteHistory::add(const Record &record) {
  auto value = record.schedule.values.find(valueKnob);
  if (value == record.schedule.values.end())
    return;
  const Record *&known = record.stage == Stage::Model ? decision : trials[value->second];
  if (!known || record.time >= known->time)
    known = &record;
}

std::optional<int64_t> SiteHistory::value() const {
  if (!decision || decision->status != Status::Ok)
    return std::nullopt;
  return decision->schedule.values.at(valueKnob);
}

} // namespace tenon::autotune
