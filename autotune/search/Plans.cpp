#include "autotune/search/Plans.h"

namespace tenon::autotune {
namespace {

/// A kernel may be this much slower in another layout, as a share of its default's time, and still
/// join its neighbours there: the copies that are saved do not show in its own time.
constexpr double toleratedLoss = 0.05;

/// To change its layout whatever its neighbours do, it has to be this much faster.
constexpr double requiredSaving = 0.02;

/// What neighbouring kernels have to agree on.
struct LayoutStyle {
  bool isSparse;
  int64_t blockSize; ///< of the innermost dimension, or 0 if that is not blocked

  auto operator<=>(const LayoutStyle &) const = default;
};

LayoutStyle styleOf(const TaskState &state, const Schedule &schedule) {
  const Layout &layout = state.space.layoutOf(schedule);
  std::optional<int64_t> inner = layout.innerDimension();
  bool isBlocked = inner && layout.dimensions[*inner].size() > 1;
  return {unwrap(state.space.candidateOf(schedule)).algorithm->isSparse(),
          isBlocked ? layout.runAlong(*inner).typical() : 0};
}

/// The time of the kernel by itself over the default's, or 1 if it has not been measured.
double ratioAlone(const TaskState &state, const Schedule &schedule) {
  const Record *record = state.history.entryOf(schedule).alone;
  return record ? record->ratio() : 1;
}

struct Alternative {
  LayoutStyle style;
  Schedule schedule;
  double saving; ///< as a share of the default's time
};

/// The fastest schedule in each style but that of `current`, the fastest first.
std::vector<Alternative> alternativesTo(const Schedule &current, const TaskState &state) {
  std::vector<Alternative> alternatives;
  std::set seen{styleOf(state, current)};
  for (const Record *record : state.history.ranking()) {
    double saving = ratioAlone(state, current) - record->ratio();
    if (saving < -toleratedLoss)
      break;
    LayoutStyle style = styleOf(state, record->schedule);
    if (seen.insert(style).second)
      alternatives.push_back({style, record->schedule, saving});
  }
  return alternatives;
}

} // namespace

Plan defaultPlan(ArrayRef<TaskState *> tasks) {
  Plan plan;
  for (TaskState *state : tasks)
    plan[state] = state->baseline;
  return plan;
}

Plan recordedPlan(ArrayRef<TaskState *> tasks) {
  Plan plan = defaultPlan(tasks);
  for (auto &[state, schedule] : plan)
    if (std::vector<const Record *> chosen = state->history.chosen(); !chosen.empty())
      schedule = chosen.front()->schedule;
  return plan;
}

Plan withBestSchedules(Plan plan) {
  for (auto &[state, schedule] : plan) {
    const Layout &layout = state->space.layoutOf(schedule);
    const Record *best = state->history.best(
        [&](const Record &record) { return state->space.layoutOf(record.schedule) == layout; });
    if (best && best->ratio() < ratioAlone(*state, schedule))
      schedule = best->schedule;
  }
  return plan;
}

std::vector<Plan> layoutPlans(const Plan &plan) {
  Plan greedy = plan;
  std::map<LayoutStyle, Plan> byStyle;
  for (const auto &[state, current] : plan) {
    std::vector<Alternative> alternatives = alternativesTo(current, *state);
    if (!alternatives.empty() && alternatives.front().saving > requiredSaving)
      greedy[state] = alternatives.front().schedule;
    for (const Alternative &alternative : alternatives) {
      Plan &uniform = byStyle.try_emplace(alternative.style, plan).first->second;
      uniform[state] = alternative.schedule;
    }
  }
  std::vector<Plan> plans{greedy};
  llvm::append_range(plans, llvm::make_second_range(byStyle));
  llvm::sort(plans, [&](const Plan &a, const Plan &b) {
    return expectedGain(plan, a) > expectedGain(plan, b);
  });
  return plans;
}

double expectedGain(const Plan &before, const Plan &after) {
  double gain = 0;
  for (const auto &[state, schedule] : before)
    gain += state->totalSeconds() *
            (ratioAlone(*state, schedule) - ratioAlone(*state, after.at(state)));
  return gain;
}

} // namespace tenon::autotune
