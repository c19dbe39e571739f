#include "autotune/tasks/TaskState.h"

#include "autotune/model/Features.h"

#include <chrono>

namespace tenon::autotune {

Campaign::Campaign(const Task &task)
    : task(task), space(task), baseline(task.defaultSchedule),
      seconds(estimatedSeconds(featuresOf(task, *space.admit(baseline)))) {}

void Campaign::startPoorly(Random &random) {
  std::vector<Candidate> candidates;
  for (int attempt = 0; attempt < 4000 && candidates.size() < 64; ++attempt)
    if (std::optional<Candidate> candidate = space.admit(space.sample(random));
        candidate && !space.changesLayout(candidate->schedule) &&
        space.suitsAll(candidate->schedule))
      candidates.push_back(*candidate);
  llvm::sort(candidates,
             [](auto &a, auto &b) { return a.estimate.time.cycles() < b.estimate.time.cycles(); });
  if (!candidates.empty())
    baseline = candidates[candidates.size() * 3 / 4].schedule;
}

bool Campaign::owns(const Record &record) const {
  return record.key == task.key && record.threads == task.target.threads &&
         record.generator == generatorVersion && record.platform == Platform::of(task.target) &&
         space.admit(record.schedule);
}

void Campaign::learn(const Record &record) {
  double before = bestRatio();
  ledger.add(record);
  if (record.stage != Stage::Search)
    return;
  ++trials;
  recentGain = 0.8 * recentGain + 0.2 * std::max(1 - bestRatio() / before, 0.0);
  if (record.status != Status::Ok)
    return;
  if (!isTimedInModel)
    seconds = record.defaultSeconds;
  if (!baselineRecord) {
    baselineRecord = begin(baseline, Stage::Search);
    baselineRecord->seconds = baselineRecord->defaultSeconds = record.defaultSeconds;
  }
}

Record Campaign::begin(const Schedule &schedule, Stage stage) const {
  using Seconds = std::chrono::duration<double>;
  return {.key = task.key,
          .platform = Platform::of(task.target),
          .threads = task.target.threads,
          .generator = generatorVersion,
          .schedule = schedule,
          .stage = stage,
          .changesLayout = space.changesLayout(schedule),
          .time = Seconds(std::chrono::system_clock::now().time_since_epoch()).count(),
          .features =
              stage == Stage::Search ? featuresOf(task, *space.admit(schedule)) : Features()};
}

bool Campaign::hasTried(const Schedule &schedule) const {
  const Standing *standing = ledger.find(schedule);
  return standing && (standing->alone || standing->hasFailed);
}

const Record *Campaign::winner() const {
  return ledger.winner([](const Record &record) { return !record.changesLayout; });
}

double Campaign::bestRatio() const {
  const Record *best = winner();
  return best ? best->ratio() : 1;
}

} // namespace tenon::autotune
