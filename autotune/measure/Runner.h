// Runs the runner's program, on this machine or on others. A candidate may crash or hang, so it is
// always measured in a process of its own.
#pragma once

#include "autotune/measure/MemoryFile.h"
#include "autotune/runner/Protocol.h"
#include "ir/Ops.h"
#include "ir/support/Interruption.h"
#include "ir/target/Target.h"

namespace tenon::autotune {

/// One start of the runner's program.
struct Job {
  const Target *target;
  std::vector<MemoryFile::Shared> files; ///< its arguments, after the file for the reply
  size_t modules;                        ///< how many of them are modules to time
  double timeout;

  /// Times `modules` against each other. A run of one should take about `expectedSeconds`.
  static Expected<Job> toTime(const Target &target, const Request &request,
                              MemoryFile::Shared inputs, ArrayRef<MemoryFile::Shared> modules,
                              double expectedSeconds);

  /// Asks for the CPU or the device that would run the code of `target`.
  static Expected<Job> toIdentify(const Target &target);
};

/// How that program ended.
struct Exit {
  std::optional<int> status; ///< minus the signal if one ended it, and nothing if the timeout did
  std::string reply, errors;
};

class Runner {
public:
  virtual ~Runner() = default;

  /// How many jobs run at once.
  virtual int64_t machines() { return 1; }

  /// Hands each job's exit to `finished` as it comes. It asks `shouldStop` after each, and several
  /// times a second. If that is true, or `finished` fails, it abandons the other jobs.
  virtual Error run(ArrayRef<Job> jobs, function_ref<Error(size_t job, Exit)> finished,
                    ShouldStop shouldStop) = 0;
};

} // namespace tenon::autotune
