// Measures modules in a process of their own, on this machine or on others.
#pragma once

#include "autotune/measure/MemoryFile.h"
#include "autotune/records/Records.h"
#include "autotune/runner/Protocol.h"

namespace tenon::autotune {

/// One start of the runner's program.
struct Job {
  const Target *target;
  std::vector<MemoryFile::Shared> files; ///< its arguments
  double timeout;

  static Expected<Job> create(const Target &target, const Request &request,
                              MemoryFile::Shared inputs, ArrayRef<MemoryFile::Shared> modules,
                              double expectedSeconds);

  size_t modules() const { return files.size() - 2; }
};

/// How that program ended.
struct Exit {
  std::optional<int> status; ///< minus the signal if one ended it, and nothing if the timeout did
  std::string output, errors;
};

class Runner {
public:
  virtual ~Runner() = default;

  /// How many jobs run at once.
  virtual int64_t machines() { return 1; }

  /// Hands each job's end to `finished` as it comes. It asks `goOn` several times a second, and if
  /// that or `finished` fails, ends the jobs in flight and returns the error.
  virtual Error run(ArrayRef<Job> jobs, function_ref<Error(size_t job, Exit)> finished,
                    function_ref<Error()> goOn) = 0;
};

/// Starts `program` on this machine, for one job at a time.
std::unique_ptr<Runner> createLocalRunner(std::string program);

/// What the runner found for one module.
struct Timing {
  std::vector<double> samples, steps;
  StringRef outputs; ///< within the `Exit`

  double median() const;
};

/// How one module's time compares with another's, from samples taken in pairs.
struct Ratio {
  Ratio(const Timing &timing, const Timing &reference);

  double median;
  double error; ///< its standard error
};

struct Outcome {
  Outcome(const Job &job, const Exit &exit);

  Status status = Status::Ok;
  std::string message;
  bool isUnsupported = false;  ///< the machine cannot run such a module at all
  std::vector<Timing> timings; ///< for each module, if the status is `Ok`
};

} // namespace tenon::autotune
