// The legal schedules of a task, over all its algorithms, and the moves between them.
#pragma once

#include "autotune/tasks/Tasks.h"

#include <random>

namespace tenon::autotune {

using Random = std::mt19937_64;

/// A legal schedule.
struct Candidate {
  Schedule schedule;
  const Algorithm *algorithm;
  Estimate estimate;
};

class SearchSpace {
public:
  explicit SearchSpace(const Task &task);

  /// Nothing, if `schedule` is illegal.
  std::optional<Candidate> candidateOf(const Schedule &schedule) const;

  /// The other functions judge by the task's first kernel, but sparse weights differ a little.
  bool isLegalForAllKernels(const Schedule &schedule) const;

  /// The default schedule of each algorithm.
  std::vector<Schedule> defaults() const;

  /// These three may give an illegal schedule.
  Schedule sample(Random &random) const;
  Schedule mutate(Schedule schedule, Random &random) const;
  static Schedule cross(Schedule schedule, const Schedule &other, Random &random);

  /// Moves each knob, of another task's schedule say, to the nearest value that it may take here.
  Schedule adapt(Schedule schedule) const;

  /// The layout in which a legal schedule would leave its result in the model.
  const Layout &layoutOf(const Schedule &schedule) const;
  bool changesLayout(const Schedule &schedule) const {
    return layoutOf(schedule) != task_.extracted.resultLayout();
  }

private:
  /// The schedules of one algorithm.
  struct Subspace {
    const Algorithm *algorithm;
    std::vector<Knob> knobs;
    Schedule defaultSchedule;
    std::vector<std::string> layoutKnobs; ///< those that change the result's layout
  };

  const Subspace *findSubspace(const Schedule &schedule) const;
  const Subspace &subspaceOf(const Schedule &schedule) const;
  std::vector<std::string> findLayoutKnobs(const Subspace &subspace) const;

  const Task &task_;
  std::vector<Subspace> subspaces_;
  std::optional<Layout> defaultPreference_;
  /// A cache, by algorithm and layout knobs: working out a layout may read the whole weight.
  mutable std::map<std::string, Layout> layouts_;
};

} // namespace tenon::autotune
