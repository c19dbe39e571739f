#include "runtime/cpu/Hosts.h"

#include <algorithm>
#include <utility>

namespace tenon::runtime {

PoolHost::PoolHost(Pool *pool, const Scratch &scratch, bool isOpen) : scratch(scratch) {
  if (pool)
    session.emplace(*pool, !isOpen);
  launch = [](TenonHost *host, int32_t, TenonKernel kernel, void *const *arguments,
              intptr_t tasks) {
    return static_cast<PoolHost *>(host)->run(kernel, arguments, tasks);
  };
}

int32_t PoolHost::run(TenonKernel kernel, void *const *arguments, intptr_t tasks) {
  if (session && tasks > 1)
    return session->launch({kernel, arguments, tasks, scratch.data, scratch.stride});
  return kernel(arguments, 0, tasks, scratch.data);
}

RecordingHost::RecordingHost(Pool *pool, const Scratch &scratch, bool isOpen, Clock clock,
                             Recording &recording)
    : PoolHost(pool, scratch, isOpen), clock(clock), recording(recording),
      tracks(pool ? pool->threads : 1) {
  constexpr int reads = 4;
  int64_t first = origin = clock.now();
  for (int read = 0; read < reads; ++read)
    origin = clock.now();
  clockSeconds = toSeconds(origin - first) / reads;
  recording.observing += (reads + 1) * clockSeconds;

  launch = [](TenonHost *host, int32_t step, TenonKernel kernel, void *const *arguments,
              intptr_t tasks) noexcept {
    return static_cast<RecordingHost *>(host)->record(step, kernel, arguments, tasks);
  };
}

int32_t RecordingHost::timeTasks(void *const *self, intptr_t begin, intptr_t end,
                                 void *threadScratch) {
  auto &host = *static_cast<RecordingHost *>(*self);
  // The scratch's address identifies the thread, so the pool needs no code for profiling.
  Track &track =
      host.tracks[(static_cast<char *>(threadScratch) - host.scratch.data) / host.scratch.stride];
  if (!std::exchange(track.worked, true))
    track.start = host.clock.now();
  int32_t failed = host.timedKernel(host.timedArguments, begin, end, threadScratch);
  track.end = host.clock.now();
  return failed;
}

void RecordingHost::addSpan(size_t step, int thread, int64_t start, int64_t end) {
  // Nothing may throw here, so a trace ends where the room that the profiler reserved does.
  if (recording.spans.size() < recording.spans.capacity())
    recording.spans.push_back({Recording::Activity::Kernel, step, thread, toSeconds(start - origin),
                               toSeconds(end - start)});
}

int32_t RecordingHost::record(size_t step, TenonKernel kernel, void *const *arguments,
                              intptr_t tasks) {
  recording.count(step);
  bool shared = session && tasks > 1;
  timedKernel = kernel;
  timedArguments = arguments;
  void *self = this;
  int64_t start = clock.now();
  int32_t failed =
      shared ? run(timeTasks, &self, tasks) : kernel(arguments, 0, tasks, scratch.data);
  int64_t end = clock.now();

  double wall = std::max(toSeconds(end - start) - clockSeconds, 0.0), working = wall;
  if (shared) {
    int64_t total = 0;
    for (size_t thread = 0; thread < tracks.size(); ++thread) {
      if (Track &track = tracks[thread]; std::exchange(track.worked, false)) {
        total += track.end - track.start;
        addSpan(step, static_cast<int>(thread), track.start, track.end);
      }
    }
    auto threads = static_cast<double>(std::min<size_t>(tracks.size(), tasks));
    working = std::min(toSeconds(total) / threads, wall);
  } else {
    addSpan(step, 0, start, end);
  }
  recording.steps[step] += working;
  recording.waiting += wall - working;
  recording.observing += 2 * clockSeconds;
  return failed;
}

} // namespace tenon::runtime
