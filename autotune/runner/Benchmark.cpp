#include "autotune/runner/Benchmark.h"

#include "autotune/runner/Caches.h"
#include "autotune/runner/Case.h"
#include "runtime/Error.h"
#include "runtime/system/ThreadId.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <sched.h>

namespace tenon::autotune {
namespace {

using namespace runtime;

/// A run shorter than this many seconds is disturbed by what the other modules left in the caches,
/// and by having its steps timed.
constexpr double longRun = 5e-3;

/// A new thread may start on its parent's core, and the system takes longer to move it than a
/// trial lasts. This moves the others off this thread's core, and leaves none pinned.
void spreadThreads() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t elsewhere = allowed;
  CPU_CLR(sched_getcpu(), &elsewhere);
  for (const auto &entry : std::filesystem::directory_iterator("/proc/self/task"))
    if (pid_t thread = std::stoi(entry.path().filename()); thread != threadId())
      for (const cpu_set_t *cores : {&elsewhere, &allowed})
        sched_setaffinity(thread, sizeof *cores, cores);
}

double fastestOf(const TimedModule &timed) { return std::ranges::min(timed.samples); }

class Benchmark {
public:
  Benchmark(const Request &request, Pool &pool, std::deque<TimedModule> &modules,
            std::string_view inputs)
      : request_(request), modules_(modules), session_(pool),
        onCpu_(modules.front().module.file->manifest.device == "cpu"),
        cases_(readCases(modules.front().context, inputs)),
        caches_(pool.threads, onCpu_ ? request.coldBytes : 0) {}

  void run() {
    for (TimedModule &timed : modules_) {
      for (Case &each : cases_) {
        each.outputs.poison();
        each.run(timed.context);
        timed.outputs += each.outputs.contents();
      }
    }
    spreadThreads();
    TenonMeasureOptions options{.min_seconds = request_.seconds,
                                .max_seconds = request_.mostSeconds,
                                .max_samples = 100,
                                .user = this};
    options.stop = [](void *self) -> int32_t {
      return static_cast<Benchmark *>(self)->canGiveUp();
    };
    try {
      auto kept =
          std::ssize(measure([&](int64_t repeats) { timeRound(repeats); }, options).samples);
      for (TimedModule &timed : modules_)
        timed.samples.erase(timed.samples.begin(), timed.samples.end() - kept);
    } catch (const Error &error) {
      if (error.status != TENON_STOPPED)
        throw;
    }
  }

private:
  /// Whether the last module is too slow to be worth more rounds. In the first two rounds it has to
  /// be very slow, since that may be chance.
  bool canGiveUp() const {
    if (request_.giveUpRatio == 0 || rounds_ == 0)
      return false;
    double limit = request_.giveUpRatio * (rounds_ < 3 ? 3 : 1);
    return fastestOf(modules_.back()) > limit * fastestOf(modules_.front());
  }

  void timeRound(int64_t repeats) {
    for (size_t turn = 0; turn < modules_.size(); ++turn) {
      TimedModule &timed = modules_[(turn + rounds_) % modules_.size()];
      double seconds = 0;
      for (Case &each : cases_)
        seconds += timeTurn(timed, each, repeats);
      timed.samples.push_back(seconds / static_cast<double>(repeats * std::ssize(cases_)));
    }
    ++rounds_;
  }

  /// The seconds that `repeats` runs take.
  double timeTurn(TimedModule &timed, Case &each, int64_t repeats) {
    double seconds = 0;
    if (caches_.needPreparing()) {
      for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        caches_.prepare(session_, timed.module.file->container.weights, each.inputs.memory());
        seconds += time(timed, each, 1);
      }
      return seconds;
    }
    // An untimed run warms the caches.
    if (rounds_ > 0 && fastestOf(timed) < longRun)
      each.run(timed.context);
    if (onCpu_ && !request_.timesSteps)
      return time(timed, each, repeats);
    // Timing the steps would distort the total of a tiny model, which therefore has separate runs.
    seconds = timeSteps(timed, each);
    if (onCpu_ && seconds < longRun)
      return time(timed, each, repeats);
    for (int64_t repeat = 1; repeat < repeats; ++repeat)
      seconds += timeSteps(timed, each);
    return seconds;
  }

  double time(TimedModule &timed, Case &each, int64_t repeats) {
    int64_t start = clock_.now();
    for (int64_t repeat = 0; repeat < repeats; ++repeat)
      each.run(timed.context);
    return toSeconds(clock_.now() - start);
  }

  /// Runs once, and notes each step's time, from its first thread's start to its last thread's end.
  /// Returns the run's time, without a device's transfers.
  double timeSteps(TimedModule &timed, Case &each) {
    size_t count = timed.variant().steps.size();
    Recording recording{.detailed = true,
                        .steps = std::vector<double>(count),
                        .launches = std::vector<size_t>(count)};
    recording.spans.reserve(count * request_.threads + 256);
    each.run(timed.context, recording);

    std::vector<double> starts(count, HUGE_VAL), ends(count);
    for (const Recording::Span &span : recording.spans) {
      if (span.activity == Recording::Activity::Kernel) {
        starts[span.index] = std::min(starts[span.index], span.start);
        ends[span.index] = std::max(ends[span.index], span.start + span.seconds);
      }
    }
    double total = 0;
    timed.steps.resize(count);
    for (size_t step = 0; step < count; ++step) {
      bool isInLoop = recording.launches[step] > 1;
      double seconds = isInLoop ? recording.steps[step] : std::max(ends[step] - starts[step], 0.0);
      total += timed.steps[step].emplace_back(seconds);
    }
    return onCpu_ ? toSeconds(recording.deviceNanoseconds) : total;
  }

  const Request &request_;
  std::deque<TimedModule> &modules_;
  Pool::Session session_; ///< keeps the workers awake, as they are between a model's steps
  bool onCpu_;
  std::deque<Case> cases_;
  Caches caches_;
  Clock clock_;
  size_t rounds_ = 0;
};

} // namespace

void timeInAlternation(const Request &request, Pool &pool, std::deque<TimedModule> &modules,
                       std::string_view inputs) {
  Benchmark(request, pool, modules, inputs).run();
}

} // namespace tenon::autotune
