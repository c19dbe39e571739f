// Builds one graph whole, with the schedules of a plan, and times such builds.
#pragma once

#include "autotune/Session.h"
#include "autotune/measure/Builder.h"
#include "autotune/search/Plans.h"

namespace tenon::autotune {

struct BuiltPlan {
  Plan plan;
  ModelModule module;
};

/// How a candidate did against a reference, in alternation in one fresh process.
struct Comparison {
  /// Of one kernel of a task.
  struct KernelTimes {
    double reference, candidate;
  };

  /// The candidate counts as infinitely slow if the run fails or the outputs differ.
  Ratio ratio{HUGE_VAL, 0};
  double referenceSeconds = 0;
  std::map<TaskState *, KernelTimes> kernels;
  std::vector<double> referenceSteps, candidateSteps; ///< empty unless the ratio is finite

  /// Whether the candidate is faster by more than the noise, and by some margin.
  bool isClearWin() const;
};

/// Where a process's memory happens to lie moves all its samples alike, so their spread does not
/// show that noise. A candidate therefore has to win in several processes.
inline constexpr int confirmations = 2;

/// Whatever gives an optional gives nothing if the phase ends first.
class ModelTimer {
public:
  ModelTimer(Session &session, const Graph &graph) : session_(session), graph_(graph) {}

  Expected<std::optional<BuiltPlan>> build(const Plan &plan);

  /// Sets `defaultSeconds`, and the time of each task's kernels, unless the phase ends first.
  /// Returns the runner's words if the machine cannot run the target, and otherwise nothing.
  Expected<std::string> profile(const BuiltPlan &defaults);

  Expected<std::optional<Comparison>> compare(const BuiltPlan &reference,
                                              const BuiltPlan &candidate);

  /// Compares up to `confirmations` times, and gives the candidate's worst showing.
  Expected<std::optional<Comparison>> confirm(const BuiltPlan &reference,
                                              const BuiltPlan &candidate);

  // About how long the next call will take, going by the last.
  double secondsToBuild() const { return buildSeconds_; }
  double secondsToCompare() const { return samplingSeconds() + 2 * loadSeconds_; }

  double defaultSeconds = 0; ///< of a run of the untuned model; 0 until that has been timed
  std::vector<double> defaultSteps;

private:
  double samplingSeconds() const;
  Error time(ArrayRef<MemoryFile::Shared> modules, double seconds,
             function_ref<void(const Outcome &)> finished);

  Session &session_;
  const Graph &graph_;
  MemoryFile::Shared inputs_;
  double buildSeconds_ = 0, loadSeconds_ = 0;
};

} // namespace tenon::autotune
