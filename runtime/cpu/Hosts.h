// The implementations of `TenonHost` through which a host program launches its steps on the CPU.
#pragma once

#include "runtime/Device.h"
#include "runtime/cpu/Pool.h"
#include "runtime/cpu/Workspace.h"
#include "runtime/system/Clock.h"

namespace tenon::runtime {

/// Launches on a pool, or on this thread if that is null. It lives for one run.
class PoolHost : public TenonHost {
public:
  /// With open sizes the scratch may move between launches, and no launch may need the workers.
  PoolHost(Pool *pool, const Scratch &scratch, bool isOpen);

  bool hasUsedPool() const { return session && session->hasWokenWorkers(); }

protected:
  int32_t run(TenonKernel kernel, void *const *arguments, intptr_t tasks);

  std::optional<Pool::Session> session;
  const Scratch &scratch;
};

/// Also records when each thread worked on each step.
class RecordingHost : public PoolHost {
public:
  RecordingHost(Pool *pool, const Scratch &scratch, bool isOpen, Clock clock, Recording &recording);

private:
  struct alignas(cacheSpacing) Track {
    bool worked;
    int64_t start, end;
  };

  static int32_t timeTasks(void *const *self, intptr_t begin, intptr_t end, void *threadScratch);
  int32_t record(size_t step, TenonKernel kernel, void *const *arguments, intptr_t tasks);
  void addSpan(size_t step, int thread, int64_t start, int64_t end);

  Clock clock;
  Recording &recording;
  std::vector<Track> tracks;
  int64_t origin;
  double clockSeconds; ///< what reading the clock takes
  TenonKernel timedKernel = nullptr;
  void *const *timedArguments = nullptr;
};

} // namespace tenon::runtime
