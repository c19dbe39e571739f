#include "autotune/runner/Benchmark.h"

#include "autotune/runner/Caches.h"
#include "runtime/Error.h"

#include <algorithm>
#include <cmath>
#include <cstring>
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
    if (pid_t thread = std::stoi(entry.path().filename()); thread != gettid())
      for (const cpu_set_t *cores : {&elsewhere, &allowed})
        sched_setaffinity(thread, sizeof *cores, cores);
}

/// Tensors in one block of memory, each on cache lines of its own.
class TensorBlock {
public:
  explicit TensorBlock(const std::vector<TensorSpec> &specs) {
    size_t total = 0;
    for (const TensorSpec &spec : specs)
      total += padded(spec.bytes);
    pages_ = Pages::allocate(total);
    char *next = pages_.data();
    for (const TensorSpec &spec : specs) {
      tensors.push_back(spec.view(next));
      parts_.emplace_back(next, spec.bytes);
      next += padded(spec.bytes);
    }
  }

  void fill(std::string_view bytes) {
    for (std::span<char> part : parts_) {
      if (bytes.size() < part.size())
        fail(TENON_BAD_INPUT, "the inputs are shorter than the module needs");
      bytes.remove_prefix(bytes.copy(part.data(), part.size()));
    }
  }

  /// With NaNs, so that an element which is never written shows.
  void poison() { std::memset(pages_.data(), 0xff, pages_.size()); }

  std::string contents() const {
    std::string bytes;
    for (std::span<char> part : parts_)
      bytes.append(part.data(), part.size());
    return bytes;
  }

  std::span<const char> memory() const { return {pages_.data(), pages_.size()}; }

  std::vector<TenonTensor> tensors;

private:
  static size_t padded(size_t bytes) { return (bytes / cacheSpacing + 1) * cacheSpacing; }

  Pages pages_;
  std::vector<std::span<char>> parts_;
};

double fastestOf(const TimedModule &timed) { return std::ranges::min(timed.samples); }

class Benchmark {
public:
  Benchmark(const Request &request, Pool &pool, std::deque<TimedModule> &modules,
            std::string_view inputs)
      : request_(request), modules_(modules), session_(pool),
        onCpu_(modules.front().module.file->manifest.device == "cpu"),
        inputs_(modules.front().variant().inputs), outputs_(modules.front().variant().outputs),
        caches_(pool.threads, onCpu_ ? request.coldBytes : 0, inputs_.memory()) {
    inputs_.fill(inputs);
  }

  void run() {
    for (TimedModule &timed : modules_) {
      outputs_.poison();
      timed.context.run(inputs_.tensors, outputs_.tensors);
      timed.outputs = outputs_.contents();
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
      timed.samples.push_back(timeTurn(timed, repeats) / static_cast<double>(repeats));
    }
    ++rounds_;
  }

  /// The seconds that `repeats` runs take.
  double timeTurn(TimedModule &timed, int64_t repeats) {
    double seconds = 0;
    if (caches_.needPreparing()) {
      for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        caches_.prepare(session_, timed.module.file->container.weights);
        seconds += time(timed, 1);
      }
      return seconds;
    }
    // An untimed run warms the caches.
    if (rounds_ > 0 && fastestOf(timed) < longRun)
      timed.context.run(inputs_.tensors, outputs_.tensors);
    if (onCpu_ && !request_.timesSteps)
      return time(timed, repeats);
    // Timing the steps would distort the total of a tiny model, which therefore has separate runs.
    seconds = timeSteps(timed);
    if (onCpu_ && seconds < longRun)
      return time(timed, repeats);
    for (int64_t repeat = 1; repeat < repeats; ++repeat)
      seconds += timeSteps(timed);
    return seconds;
  }

  double time(TimedModule &timed, int64_t repeats) {
    int64_t start = clock_.now();
    for (int64_t repeat = 0; repeat < repeats; ++repeat)
      timed.context.run(inputs_.tensors, outputs_.tensors);
    return toSeconds(clock_.now() - start);
  }

  /// Runs once, and notes each step's time, from its first thread's start to its last thread's end.
  /// Returns the run's time, without a device's transfers.
  double timeSteps(TimedModule &timed) {
    size_t count = timed.variant().steps.size();
    Recording recording{.detailed = true, .steps = std::vector<double>(count)};
    recording.spans.reserve(count * request_.threads + 256);
    timed.context.run(inputs_.tensors, outputs_.tensors, Timers::ticket(), recording);

    std::vector<double> starts(count, HUGE_VAL), ends(count);
    for (const Recording::Span &span : recording.spans) {
      if (span.activity == Recording::Activity::Kernel) {
        starts[span.index] = std::min(starts[span.index], span.start);
        ends[span.index] = std::max(ends[span.index], span.start + span.seconds);
      }
    }
    double total = 0;
    timed.steps.resize(count);
    for (size_t step = 0; step < count; ++step)
      total += timed.steps[step].emplace_back(std::max(ends[step] - starts[step], 0.0));
    return onCpu_ ? toSeconds(recording.deviceNanoseconds) : total;
  }

  const Request &request_;
  std::deque<TimedModule> &modules_;
  Pool::Session session_; ///< keeps the workers awake, as they are between a model's steps
  bool onCpu_;
  TensorBlock inputs_, outputs_;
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
