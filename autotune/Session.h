// What the steps of one call of the tuner share.
#pragma once

#include "autotune/Budget.h"
#include "autotune/Tune.h"
#include "autotune/tasks/TaskState.h"

namespace tenon::autotune {

class Session {
public:
  Session(Model &model, const TuneOptions &options, Runner &runner, RecordFile &file,
          Budget &budget)
      : model(model), options(options), runner(runner), file(file), budget(budget) {}

  /// Appends `records` to the file, and takes in all that is new there, other tuners' too.
  Error record(ArrayRef<Record> records);

  /// Runs jobs within the budget.
  Error run(ArrayRef<Job> jobs, function_ref<Error(size_t job, const Outcome &)> finished);

  /// Null if that task is not being tuned.
  Campaign *campaignOf(StringRef key, const Target &target);

  Model &model;
  const TuneOptions &options;
  Runner &runner;
  RecordFile &file;
  Budget &budget;
  std::deque<Campaign> campaigns;
  double trialSeconds = 0.05; ///< what a trial has taken lately, all told

private:
  size_t known_ = 0;
};

} // namespace tenon::autotune
