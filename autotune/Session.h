// What the steps of one call of the tuner share.
#pragma once

#include "autotune/Budget.h"
#include "autotune/Tune.h"
#include "autotune/measure/Outcome.h"
#include "autotune/records/RecordFile.h"
#include "autotune/tasks/TaskState.h"

namespace tenon::autotune {

class Session {
public:
  Session(Model &model, const TuneOptions &options, Runner &runner, RecordFile &file,
          Budget &budget)
      : model(model), options(options), runner(runner), file(file), budget(budget) {}

  /// Appends `records` to the file. The tasks then learn all that is new there, which includes what
  /// other tuners have appended.
  Error record(ArrayRef<Record> records);

  /// Runs `jobs`, as many as the current phase has time for.
  Error run(ArrayRef<Job> jobs, OnOutcome finished);

  /// Null if that task is not being tuned.
  TaskState *stateOf(StringRef key, const Target &target);

  /// What measures each target, for `RecordedSchedules`.
  HardwareLookup hardwareLookup() const;

  Model &model;
  const TuneOptions &options;
  Runner &runner;
  RecordFile &file;
  Budget &budget;
  std::map<const Target *, Hardware> hardware;
  std::deque<TaskState> tasks; ///< those being tuned
  double trialSeconds = 0.05;  ///< of a recent trial, with its share of searching and building

private:
  size_t recordsLearnt_ = 0;
};

} // namespace tenon::autotune
