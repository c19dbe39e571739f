// What is known about one task while it is being tuned.
#pragma once

#include "autotune/measure/MemoryFile.h"
#include "autotune/records/History.h"
#include "autotune/search/SearchSpace.h"

namespace tenon::autotune {

class TaskState {
public:
  /// `hardware` is what will measure the task.
  TaskState(const Task &task, const Hardware &hardware);

  /// Puts a slow schedule, with the same layout, in the default's place.
  void startPoorly(Random &random);

  /// Adds `record` to the history if it is of this task, was measured under today's conditions, and
  /// is still legal. It may come from this call or from an earlier one.
  void learn(const Record &record);

  /// A record of the legal `schedule` that lacks only its outcome.
  Record newRecord(const Schedule &schedule, Stage stage) const;

  /// Whether `schedule` has been measured by itself, or has failed.
  bool hasTried(const Schedule &schedule) const;

  /// The time of the best schedule that keeps the result's layout, over the default's. At most 1.
  double bestRatio() const;

  /// The time that all its kernels take in the model, by default.
  double totalSeconds() const { return seconds * real(task.launches); }

  const Task &task;
  const Conditions conditions;
  const SearchSpace space;
  Schedule baseline; ///< what candidates are timed and checked against
  History history;

  /// Of one kernel by default: as measured in the model, or else by itself, or else as estimated.
  double seconds;
  bool isTimedInModel = false;

  int64_t trials = 0, failuresInARow = 0;
  double recentGain = 0; ///< a moving average of the share by which a trial improves on the best
  bool isExhausted = false;

  std::vector<Schedule> elite;          ///< the search's best, kept from one round to the next
  std::optional<Record> baselineRecord; ///< an example for the cost model, and not a trial
  MemoryFile::Shared baselineModule, inputs;

private:
  bool isRelevant(const Record &record) const;
};

} // namespace tenon::autotune
