// Decides on the whole model which schedules to keep. A kernel's own time does not show what its
// layout costs its neighbours, nor how it fares among them.
//
//   best = the plan that the records hold
//   for each promising plan:  build the model;  if it is faster than best, it becomes best
//   time best against the recorded plan again, in fresh processes
//   record best only if it wins each time by more than the noise
#pragma once

#include "autotune/measure/ModelTimer.h"

namespace tenon::autotune {

/// Each step returns early, and records nothing, if its phase ends.
class ModelCheck {
public:
  ModelCheck(Session &session, const Graph &graph);

  /// Builds and times the model with its defaults, which tells the tasks where the time goes.
  Error profile();

  /// What to set aside for `tryPlans` and `conclude`, when `available` seconds are left.
  double secondsNeeded(double available) const;

  /// Tries as many plans as leave time for `conclude` within `seconds`.
  Error tryPlans(double seconds);

  /// Records the best plan if its gain is confirmed. A plan that was recorded earlier stays for as
  /// long as it is faster than the defaults.
  Error conclude();

  /// Whether the kernels' own times promise a gain that there was no time to try.
  bool hasUntriedGains() const;

  /// 0 until the model has been timed.
  double defaultSeconds() const { return timer_.defaultSeconds; }

  std::string whyUnsupported; ///< set by `profile` if the machine cannot run the target
  double ratio = 1;           ///< the time of the plan that was recorded last, over the defaults'
  bool isConcluded;

private:
  Expected<std::optional<BuiltPlan>> build(const Plan &plan);
  bool canTry(const Plan &plan) const;
  Expected<std::optional<Comparison>> tryPlan(const Plan &plan);
  Error tryBestSchedules();
  Error tryLayouts();
  Error record(const Plan &plan, const std::optional<Comparison> &withDefaults);

  double secondsToTry() const;
  double secondsToConclude() const;

  Session &session_;
  ModelTimer timer_;
  std::vector<TaskState *> tasks_; ///< that have a kernel in this graph
  BuiltPlan defaults_, recorded_, best_;
  bool isRecordedBuilt_ = false; ///< whether `recorded_` is up to date with the records
  std::vector<Plan> tried_;
  size_t triesLeft_ = 0;
  double lastStartOfTry_ = 0; ///< after this time, a try would leave too little to conclude
};

} // namespace tenon::autotune
