// The runner is started by exec, never by fork alone: this process has LLVM's and OpenMP's threads.
#include "autotune/measure/LocalRunner.h"

#include "autotune/measure/Outcome.h"
#include "runtime/cpu/CpuFeatures.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/Path.h"

#include <chrono>
#include <csignal>
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tenon::autotune {
namespace {

constexpr std::chrono::milliseconds pollInterval{50};

/// Of the runner's standard error, which a driver may fill with its own chatter.
constexpr size_t errorBytesKept = 4096;

/// Reads `pipe` into `text`. Returns whether its writer ended before the timeout or a stop.
bool readUntilEnd(int pipe, double timeout, ShouldStop shouldStop, std::string &text) {
  using Clock = std::chrono::steady_clock;
  for (std::chrono::duration<double> waited{}; waited.count() < timeout && !shouldStop();) {
    Clock::time_point start = Clock::now();
    pollfd readable{.fd = pipe, .events = POLLIN};
    if (poll(&readable, 1, pollInterval.count()) > 0) {
      char buffer[errorBytesKept];
      ssize_t count = llvm::sys::RetryAfterSignal(-1, ::read, pipe, +buffer, sizeof buffer);
      if (count <= 0)
        return true;
      text.append(buffer, count);
      text = StringRef(text).take_back(errorBytesKept).str();
    }
    // A longer gap means that this process was suspended, which is not the candidate's fault.
    waited += std::min<Clock::duration>(Clock::now() - start, pollInterval);
  }
  return false;
}

class LocalRunner : public Runner {
public:
  explicit LocalRunner(std::string program) : program_(std::move(program)) {}

  Error run(ArrayRef<Job> jobs, function_ref<Error(size_t, Exit)> finished,
            ShouldStop shouldStop) override {
    for (auto [number, job] : llvm::enumerate(jobs)) {
      if (shouldStop())
        break;
      Expected<Exit> exit = runOne(job, shouldStop);
      if (!exit)
        return exit.takeError();
      if (!exit->status && shouldStop())
        break;
      if (Error error = finished(number, std::move(*exit)))
        return error;
    }
    return Error::success();
  }

private:
  /// The exit has no status if the job timed out or was stopped.
  Expected<Exit> runOne(const Job &job, ShouldStop shouldStop) const {
    Expected<MemoryFile::Shared> reply = MemoryFile::create();
    if (!reply)
      return reply.takeError();
    std::vector<MemoryFile::Shared> files{*reply};
    llvm::append_range(files, job.files);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
      return fail(Fault::System, "cannot make a pipe: {0}", llvm::sys::StrError());
    llvm::scope_exit closePipe([&] { close(ends[0]); });
    Expected<pid_t> child = start(files, ends[1]);
    close(ends[1]);
    if (!child)
      return child.takeError();

    Exit exit;
    bool hasEnded = readUntilEnd(ends[0], job.timeout, shouldStop, exit.errors);
    // This also ends whatever the runner started. One that is already exiting keeps its status.
    kill(-*child, SIGKILL);
    int status = 0;
    llvm::sys::RetryAfterSignal(-1, ::waitpid, *child, &status, 0);
    if (hasEnded)
      exit.status = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
    if (Error error = (*reply)->read().moveInto(exit.reply))
      return error;
    return exit;
  }

  Expected<pid_t> start(ArrayRef<MemoryFile::Shared> files, int errors) const {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    std::vector<std::string> words{program_};
    for (const MemoryFile::Shared &file : files) {
      // A duplicate stays open across exec. Before glibc 2.29, one made in place does not.
      posix_spawn_file_actions_adddup2(&actions, file->descriptor, STDOUT_FILENO);
      posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, file->descriptor);
      words.push_back("/proc/self/fd/" + std::to_string(file->descriptor));
    }
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    auto arguments = llvm::map_to_vector(words, [](std::string &word) { return word.data(); });
    arguments.push_back(nullptr);

    // In a session of its own, the runner gets neither Ctrl-C nor Ctrl-Z from the terminal. A
    // Ctrl-C just before it leaves ours still ends it, and `runJobs` allows for that.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    pid_t child = 0;
    int code =
        posix_spawn(&child, program_.c_str(), &actions, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0)
      return fail(Fault::System, "cannot start {0}: {1}", program_, llvm::sys::StrError(code));
    return child;
  }

  std::string program_;
};

/// It lies in libexec/, beside the library that holds this code.
std::string installedRunner() {
  Dl_info library{};
  invariant(dladdr(&pollInterval, &library) != 0, "this code is in a library");
  return (llvm::sys::path::parent_path(library.dli_fname) + "/libexec/tenon-runner").str();
}

} // namespace

std::unique_ptr<Runner> createLocalRunner(std::string program) {
  return std::make_unique<LocalRunner>(std::move(program));
}

Hardware localHardware(const Target &target) {
  Hardware hardware;
  if (target.arch != runtime::hostArch)
    return hardware;
  LocalRunner runner(installedRunner());
  auto keep = [&](size_t, const Outcome &outcome) {
    hardware = outcome.hardware;
    return Error::success();
  };
  // The hardware only ranks records, so compiling goes on without it.
  Expected<Job> job = Job::toIdentify(target);
  consumeError(job ? runJobs(runner, *job, keep, neverStop) : job.takeError());
  return hardware;
}

} // namespace tenon::autotune
