// Searches for the schedules that make a model fastest, and appends what it measures to records.
#pragma once

#include "autotune/measure/Inputs.h"
#include "autotune/measure/Runner.h"
#include "autotune/records/Record.h"

namespace tenon::autotune {

enum class Strategy { XgBoost, Random };

/// What the search starts from. All but the first serve to measure the tuner itself.
enum class Start {
  Default,
  Blind, ///< candidates are timed against the default, but the search may not start from it
  Poor,  ///< a slow schedule takes the default's place altogether
};

struct TuneOptions {
  std::string records;
  std::string prior; ///< the file of a pretrained cost model, if not empty
  double seconds = HUGE_VAL;
  int64_t trials = INT64_MAX;
  std::optional<std::vector<std::string>> tasks; ///< keys; all if absent
  Inputs inputs;
  uint64_t seed = 0;
  Strategy strategy = Strategy::XgBoost;
  Start start = Start::Default;
  bool checks = true; ///< without, it only gathers trials, and never builds the whole model
};

/// Both are called on the caller's thread.
struct Observer {
  /// Several times a second, with what is being done. Returning false interrupts the call.
  std::function<bool(StringRef activity)> heartbeat;

  /// After each trial, with the model's expected time now, and its time untuned. Returning false
  /// ends the search; the checks still follow.
  std::function<bool(const Record &, double seconds, double defaultSeconds)> trial;
};

struct TaskResult {
  std::string key;
  int64_t count;
  Schedule defaultSchedule, schedule;
  double defaultSeconds, seconds; ///< of one kernel
};

/// A choice of the graph that the records give another value than its default.
struct ChoiceResult {
  std::string key;
  int64_t count; ///< of the places where it applies
  int64_t defaultValue, value;
  double defaultSeconds, seconds; ///< of one place
};

struct TuneResult {
  std::vector<ChoiceResult> choices;
  std::vector<TaskResult> tasks;
  double defaultSeconds = 0, seconds = 0; ///< of one run, summed over the model's variants
  bool isChecked = true;                  ///< whether those were measured on the whole model
  std::vector<std::string> notes;
};

Expected<TuneResult> tune(const ModelSource &source, const CompileOptions &compileOptions,
                          const TuneOptions &options, Runner &runner, const Observer &observer);

} // namespace tenon::autotune
