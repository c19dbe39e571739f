// How the compiler asks for schedules other than its defaults. The tuner's records are one source.
#pragma once

#include "passes/GraphChoice.h"
#include "schedules/Algorithm.h"

namespace tenon {

class ScheduleSource {
public:
  virtual ~ScheduleSource() = default;

  /// Asked once for each kernel, in the order of the graph, with its default as its choice.
  /// Nothing means that default, and an illegal schedule fails the compilation.
  virtual std::optional<Schedule> find(Workload workload, StringRef key) = 0;

  /// Asked by the passes that shape the graph, before any kernel. Nothing means the default, as
  /// does a value that is not among the choice's.
  virtual std::optional<int64_t> findValue(const GraphChoice &, StringRef /*key*/, const Target &) {
    return std::nullopt;
  }

  /// Asked when schedules are required, with the kernels of one function that `find` had none for.
  /// True if the source was made for this model by a release that cut it into other kernels.
  virtual bool predates(ArrayRef<Operation *> /*kernels*/, const Target &) { return false; }
};

} // namespace tenon
