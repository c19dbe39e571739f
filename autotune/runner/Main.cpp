// Times modules against each other, in alternation, so that all meet the same machine. It is a
// process of its own because a candidate may crash or hang. Protocol.h says how it is called.
#include "autotune/runner/Caches.h"
#include "autotune/runner/Protocol.h"
#include "runtime/Error.h"
#include "runtime/timing/Measure.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <filesystem>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

namespace tenon::autotune {
namespace {

using namespace runtime;

/// A shorter run is disturbed by what the other modules left in the caches.
constexpr double longRun = 5e-3;

/// A new thread may start on its parent's core, and the system takes longer to part them than a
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
class Bank {
public:
  explicit Bank(const std::vector<TensorSpec> &specs) {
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

struct Contestant {
  Contestant(const char *path, const LoadOptions &options)
      : module(ModuleFile::fromPath(path), options), context(module) {}

  const Variant &variant() const { return *module.variants.front(); }
  double fastest() const { return std::ranges::min(samples); }

  Module module;
  Context context;
  std::string outputs;
  std::vector<double> samples;
  std::vector<std::vector<double>> steps; ///< each step's samples
};

class Contest {
public:
  Contest(const Request &request, Pool &pool, std::deque<Contestant> &contestants,
          std::string_view inputs)
      : request_(request), contestants_(contestants), session_(pool),
        onCpu_(contestants.front().module.file->manifest.device == "cpu"),
        inputs_(contestants.front().variant().inputs),
        outputs_(contestants.front().variant().outputs),
        caches_(pool.threads, onCpu_ ? request.coldBytes : 0, inputs_.memory()) {
    inputs_.fill(inputs);
  }

  void run() {
    for (Contestant &contestant : contestants_) {
      outputs_.poison();
      contestant.context.run(inputs_.tensors, outputs_.tensors);
      contestant.outputs = outputs_.contents();
    }
    spreadThreads();
    TenonMeasureOptions options{.min_seconds = request_.seconds,
                                .max_seconds = request_.mostSeconds,
                                .max_samples = 100,
                                .user = this};
    options.stop = [](void *self) -> int32_t { return static_cast<Contest *>(self)->isDecided(); };
    try {
      auto kept =
          std::ssize(measure([&](int64_t repeats) { playRound(repeats); }, options).samples);
      for (Contestant &contestant : contestants_)
        contestant.samples.erase(contestant.samples.begin(), contestant.samples.end() - kept);
    } catch (const Error &error) {
      if (error.status != TENON_STOPPED)
        throw;
    }
  }

private:
  /// One slow round may be chance, unless it is very slow.
  bool isDecided() const {
    if (request_.giveUpRatio == 0 || rounds_ == 0)
      return false;
    double limit = request_.giveUpRatio * (rounds_ < 3 ? 3 : 1);
    return contestants_.back().fastest() > limit * contestants_.front().fastest();
  }

  void playRound(int64_t repeats) {
    for (size_t turn = 0; turn < contestants_.size(); ++turn) {
      Contestant &contestant = contestants_[(turn + rounds_) % contestants_.size()];
      contestant.samples.push_back(playTurn(contestant, repeats) / static_cast<double>(repeats));
    }
    ++rounds_;
  }

  double playTurn(Contestant &contestant, int64_t repeats) {
    double seconds = 0;
    if (caches_.needPreparing()) {
      for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        caches_.prepare(session_, contestant.module.file->container.weights);
        seconds += time(contestant, 1);
      }
      return seconds;
    }
    if (rounds_ > 0 && contestant.fastest() < longRun)
      contestant.context.run(inputs_.tensors, outputs_.tensors);
    if (onCpu_ && !request_.timesSteps)
      return time(contestant, repeats);
    // Recording costs a tiny model too much to do so in every run.
    seconds = record(contestant);
    if (onCpu_ && seconds < longRun)
      return time(contestant, repeats);
    for (int64_t repeat = 1; repeat < repeats; ++repeat)
      seconds += record(contestant);
    return seconds;
  }

  double time(Contestant &contestant, int64_t repeats) {
    int64_t start = clock_.now();
    for (int64_t repeat = 0; repeat < repeats; ++repeat)
      contestant.context.run(inputs_.tensors, outputs_.tensors);
    return toSeconds(clock_.now() - start);
  }

  /// Notes each step's time from its first start to its last end, and returns their sum, which
  /// leaves out a device's transfers.
  double record(Contestant &contestant) {
    size_t count = contestant.variant().steps.size();
    Recording recording{.detailed = true, .steps = std::vector<double>(count)};
    recording.spans.reserve(count * request_.threads + 256);
    contestant.context.run(inputs_.tensors, outputs_.tensors, Timers::ticket(), recording);

    std::vector<double> starts(count, HUGE_VAL), ends(count);
    for (const Recording::Span &span : recording.spans) {
      if (span.activity == Recording::Activity::Kernel) {
        starts[span.index] = std::min(starts[span.index], span.start);
        ends[span.index] = std::max(ends[span.index], span.start + span.seconds);
      }
    }
    double total = 0;
    contestant.steps.resize(count);
    for (size_t step = 0; step < count; ++step)
      total += contestant.steps[step].emplace_back(std::max(ends[step] - starts[step], 0.0));
    return onCpu_ ? toSeconds(recording.deviceNanoseconds) : total;
  }

  const Request &request_;
  std::deque<Contestant> &contestants_;
  Pool::Session session_; ///< keeps the workers awake, as they are between a model's steps
  bool onCpu_;
  Bank inputs_, outputs_;
  Caches caches_;
  Clock clock_;
  size_t rounds_ = 0;
};

void writeBlock(std::span<const std::byte> bytes) {
  uint64_t size = bytes.size();
  if (std::fwrite(&size, sizeof size, 1, stdout) != 1 ||
      std::fwrite(bytes.data(), 1, size, stdout) != size || std::fflush(stdout) != 0)
    failWithErrno(TENON_SYSTEM_ERROR, "cannot write the result");
}

void serve(std::span<char *> paths) {
  Request request;
  std::string bytes = readFile(paths[0]);
  bytes.copy(reinterpret_cast<char *>(&request), sizeof request);
  if (bytes.size() != sizeof request || request.version != protocolVersion)
    fail(TENON_UNSUPPORTED, "the tuner and its runner are of different versions of Tenon");

  bool onCpu = ModuleFile::fromPath(paths[2])->manifest.device == "cpu";
  LoadOptions options{.pool = std::make_shared<Pool>(onCpu ? request.threads : 1)};
  std::deque<Contestant> contestants;
  for (const char *path : paths.subspan(2))
    contestants.emplace_back(path, options);
  Contest(request, *options.pool, contestants, readFile(paths[1])).run();

  for (const Contestant &contestant : contestants) {
    std::vector<double> steps;
    for (const std::vector<double> &samples : contestant.steps)
      steps.push_back(median(samples));
    writeBlock(std::as_bytes(std::span(contestant.samples)));
    writeBlock(std::as_bytes(std::span(steps)));
    writeBlock(std::as_bytes(std::span(contestant.outputs)));
  }
}

/// Ends this process with its parent, however that ends.
void followParent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // If the parent is gone already, nobody reads standard error.
  pollfd pipe{.fd = STDERR_FILENO};
  if (poll(&pipe, 1, 0) > 0 && (pipe.revents & POLLERR))
    std::raise(SIGKILL);
}

} // namespace
} // namespace tenon::autotune

int main(int count, char **words) {
  using namespace tenon::autotune;
  if (count < 4) {
    std::fputs("usage: tenon-runner REQUEST INPUTS MODULE...\nThe tuner starts this.\n", stderr);
    return failedStatus;
  }
  followParent();
  // A candidate leaves nothing behind: no core file, and no program in OpenCL's cache.
  rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  setenv("TENON_CACHE_DIR", "", 1);
  try {
    serve({words + 1, words + count});
    return 0;
  } catch (...) {
    tenon::runtime::Error error = tenon::runtime::currentError();
    std::fputs(error.what(), stderr);
    return error.status == TENON_UNSUPPORTED ? unsupportedStatus : failedStatus;
  }
}
