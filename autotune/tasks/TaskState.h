// How the tuning of one task stands.
#pragma once

#include "autotune/measure/MemoryFile.h"
#include "autotune/records/History.h"
#include "autotune/search/SearchSpace.h"

namespace tenon::autotune {

class Campaign {
public:
  explicit Campaign(const Task &task);

  /// Puts a slow schedule, with the same layout, in the default's place.
  void startPoorly(Random &random);

  /// Whether `record` is of this task, measured as it is now and still legal.
  bool owns(const Record &record) const;

  /// Takes in a record that it owns, from this call or an earlier one.
  void learn(const Record &record);

  /// A record of `schedule` that lacks only its outcome.
  Record begin(const Schedule &schedule, Stage stage) const;

  /// Whether `schedule` has been measured by itself, or has failed.
  bool hasTried(const Schedule &schedule) const;

  /// The best schedule that keeps the result's layout, if one beats the default.
  const Record *winner() const;

  /// Of the winner to the default.
  double bestRatio() const;

  /// The time that all its kernels take in the model, by default.
  double totalSeconds() const { return seconds * static_cast<double>(task.kernels.size()); }

  const Task &task;
  const Space space;
  Schedule baseline; ///< what candidates are timed and checked against
  Ledger ledger;

  double seconds; ///< of one kernel by default: measured in the model, or alone, or estimated
  bool isTimedInModel = false;

  int64_t trials = 0, failuresInARow = 0;
  double recentGain = 0; ///< the share by which the latest trials improved it
  bool isExhausted = false;

  std::vector<Schedule> population;     ///< the search's, from one round to the next
  std::optional<Record> baselineRecord; ///< for the cost model; it is not a trial
  MemoryFile::Shared baselineModule, inputs;
};

} // namespace tenon::autotune
