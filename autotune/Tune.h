// Searches for the schedules that make a model fastest, and appends what it measures to records.
#pragma once

#include "autotune/measure/Inputs.h"
#include "autotune/measure/Runner.h"

namespace tenon::autotune {

enum class Strategy { XgBoost, Random };

/// What the search is given. All but the first serve to measure the tuner itself.
enum class Start {
  Default,
  Blind, ///< candidates are timed against the default, but the search is not told it
  Poor,  ///< a slow schedule takes the default's place altogether
};

struct TuneOptions {
  std::string records;
  std::string prior; ///< a file, if not empty
  double seconds = HUGE_VAL;
  int64_t trials = INT64_MAX;
  std::optional<std::vector<std::string>> tasks; ///< keys; all if absent
  Inputs inputs;
  uint64_t seed = 0;
  Strategy strategy = Strategy::XgBoost;
  Start start = Start::Default;
  bool checks = true; ///< without, it only gathers trials: no finals, and no whole model
};

/// Both are called on the caller's thread.
struct Observer {
  /// Several times a second, with what is being done. Returning false interrupts the call.
  std::function<bool(StringRef activity)> pulse;

  /// After each trial, with the time that the model is now expected to take, and to take untuned.
  /// Returning false ends the search, which the final checks still follow.
  std::function<bool(const Record &, double seconds, double defaultSeconds)> trial;
};

struct TaskResult {
  std::string key;
  int64_t count;
  Schedule defaultSchedule, schedule;
  double defaultSeconds, seconds; ///< of one kernel
};

struct TuneResult {
  std::vector<TaskResult> tasks;
  double defaultSeconds = 0, seconds = 0; ///< of a run of each of the model's sizes
  bool isChecked = true;                  ///< whether those were measured on the whole model
  std::vector<std::string> notes;
};

Expected<TuneResult> tune(const ModelSource &source, const CompileOptions &compileOptions,
                          const TuneOptions &options, Runner &runner, const Observer &observer);

} // namespace tenon::autotune
