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

class Space {
public:
  explicit Space(const Task &task);

  std::optional<Candidate> admit(const Schedule &schedule) const;

  /// Whether it is legal for every kernel of the task, whose sparse weights differ a little.
  bool suitsAll(const Schedule &schedule) const;

  /// Each algorithm's.
  std::vector<Schedule> defaults() const;

  /// These three may give an illegal schedule.
  Schedule sample(Random &random) const;
  Schedule mutate(Schedule schedule, Random &random) const;
  static Schedule cross(Schedule schedule, const Schedule &other, Random &random);

  /// The nearest to another task's schedule that is in range here.
  Schedule adopt(Schedule schedule) const;

  /// The layout in which a legal schedule would leave its result in the model.
  const Layout &layoutOf(const Schedule &schedule) const;
  bool changesLayout(const Schedule &schedule) const {
    return layoutOf(schedule) != task_.excerpt.resultLayout();
  }

private:
  struct Branch {
    const Algorithm *algorithm;
    std::vector<Knob> knobs;
    Schedule standard;
    std::vector<std::string> layoutKnobs;
  };

  const Branch *branchOf(const Schedule &schedule) const;
  std::vector<std::string> findLayoutKnobs(const Branch &branch) const;

  const Task &task_;
  std::vector<Branch> branches_;
  std::optional<Layout> defaultWish_;
  /// By the knobs that bear on it, since working out wishes may read the whole weight.
  mutable std::map<std::string, Layout> layouts_;
};

} // namespace tenon::autotune
