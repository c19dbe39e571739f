// What came of a job: the runner's reply, or how it failed.
#pragma once

#include "autotune/measure/Runner.h"
#include "autotune/records/Record.h"

namespace tenon::autotune {

/// What the runner found for one module.
struct Timing {
  std::vector<double> samples; ///< of the whole module
  std::vector<double> steps;   ///< the median of each step, if the request asked for them
  StringRef outputs;           ///< within the `Exit`

  double median() const;
};

/// One module's time over another's.
struct Ratio {
  double median;
  double standardError;

  /// From samples that were taken in pairs.
  static Ratio of(const Timing &timing, const Timing &reference);

  /// How far the median may be off, at about 95% confidence.
  double noise() const { return 2 * standardError; }
};

struct Outcome {
  Status status = Status::Ok;
  std::string message;
  bool isUnsupported = false;  ///< the machine cannot run such a module at all
  bool isInputsFault = false;  ///< a module refused its inputs, say for an index out of range
  std::vector<Timing> timings; ///< for each module, if the status is `Ok`
  Hardware hardware;           ///< if the job asked for it
};

using OnOutcome = function_ref<Error(size_t job, const Outcome &)>;

/// As `Runner::run`, but it reads the replies. A job that was ended from outside, as by Ctrl-C,
/// says nothing about its modules, and is run again.
Error runJobs(Runner &runner, ArrayRef<Job> jobs, OnOutcome finished, ShouldStop shouldStop);

} // namespace tenon::autotune
