#include "autotune/tasks/TaskState.h"

#include "autotune/model/Features.h"

namespace tenon::autotune {

TaskState::TaskState(const Task &task, const Hardware &hardware)
    : task(task), conditions(Conditions::of(task.workload(), hardware)), space(task),
      baseline(task.defaultSchedule),
      seconds(estimatedSeconds(featuresOf(task, unwrap(space.candidateOf(baseline))))) {}

void TaskState::startPoorly(Random &random) {
  std::vector<Candidate> candidates;
  for (int attempt = 0; attempt < 4000 && candidates.size() < 64; ++attempt) {
    std::optional<Candidate> candidate = space.candidateOf(space.sample(random));
    if (candidate && !space.changesLayout(candidate->schedule) &&
        space.isLegalForAllKernels(candidate->schedule))
      candidates.push_back(*candidate);
  }
  llvm::sort(candidates,
             [](auto &a, auto &b) { return a.estimate.time.cycles() < b.estimate.time.cycles(); });
  if (!candidates.empty())
    baseline = candidates[candidates.size() * 3 / 4].schedule;
}

bool TaskState::isRelevant(const Record &record) const {
  return record.key == task.key && record.platform == Platform::of(task.target) &&
         record.conditions.assuming(conditions.hardware) == conditions &&
         space.candidateOf(record.schedule);
}

void TaskState::learn(const Record &record) {
  if (!isRelevant(record))
    return;
  double before = bestRatio();
  history.add(record, task.workload());
  if (record.stage != Stage::Search)
    return;
  ++trials;
  recentGain = 0.8 * recentGain + 0.2 * std::max(1 - bestRatio() / before, 0.0);
  if (record.status != Status::Ok)
    return;
  if (!isTimedInModel)
    seconds = record.defaultSeconds;
  if (!baselineRecord) {
    baselineRecord = newRecord(baseline, Stage::Search);
    baselineRecord->seconds = baselineRecord->defaultSeconds = record.defaultSeconds;
  }
}

Record TaskState::newRecord(const Schedule &schedule, Stage stage) const {
  Record record{.key = task.key,
                .platform = Platform::of(task.target),
                .conditions = conditions,
                .schedule = schedule,
                .stage = stage,
                .changesLayout = space.changesLayout(schedule),
                .time = secondsSince1970()};
  if (stage == Stage::Search)
    record.features = featuresOf(task, unwrap(space.candidateOf(schedule)));
  return record;
}

bool TaskState::hasTried(const Schedule &schedule) const {
  History::Entry entry = history.entryOf(schedule);
  return entry.alone || entry.hasFailed;
}

double TaskState::bestRatio() const {
  const Record *best = history.best([](const Record &record) { return !record.changesLayout; });
  return best ? best->ratio() : 1;
}

} // namespace tenon::autotune
