// The runner is started by exec, never by fork alone: this process has LLVM's and OpenMP's threads.
#include "autotune/measure/Runner.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"

#include <csignal>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tenon::autotune {
namespace {

constexpr int sliceMilliseconds = 50;

class LocalRunner : public Runner {
public:
  explicit LocalRunner(std::string program) : program_(std::move(program)) {}

  Error run(ArrayRef<Job> jobs, function_ref<Error(size_t, Exit)> finished,
            function_ref<Error()> goOn) override {
    for (auto [number, job] : llvm::enumerate(jobs)) {
      if (Error error = goOn())
        return error;
      Expected<Exit> exit = runOne(job, goOn);
      if (!exit)
        return exit.takeError();
      if (Error error = finished(number, std::move(*exit)))
        return error;
    }
    return Error::success();
  }

private:
  Expected<Exit> runOne(const Job &job, function_ref<Error()> goOn) const {
    Expected<MemoryFile::Shared> output = MemoryFile::create();
    if (!output)
      return output.takeError();
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
      return fail(Fault::System, "cannot make a pipe: {0}", llvm::sys::StrError());
    llvm::scope_exit closePipe([&] { close(ends[0]); });
    Expected<pid_t> child = start(job, (*output)->descriptor, ends[1]);
    close(ends[1]);
    if (!child)
      return child.takeError();

    Exit exit;
    Expected<bool> hasEnded = readUntilEnd(ends[0], job.timeout, goOn, exit.errors);
    // A process that is exiting keeps its status, and whatever it started goes with it.
    kill(-*child, SIGKILL);
    int status = 0;
    llvm::sys::RetryAfterSignal(-1, ::waitpid, *child, &status, 0);
    if (!hasEnded)
      return hasEnded.takeError();
    if (*hasEnded)
      exit.status = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
    if (Error error = (*output)->read().moveInto(exit.output))
      return error;
    return exit;
  }

  Expected<pid_t> start(const Job &job, int output, int errors) const {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    std::vector<std::string> words{program_};
    for (const MemoryFile::Shared &file : job.files) {
      // Duplicating a descriptor onto itself keeps it open across exec.
      posix_spawn_file_actions_adddup2(&actions, file->descriptor, file->descriptor);
      words.push_back("/proc/self/fd/" + std::to_string(file->descriptor));
    }
    auto arguments = llvm::map_to_vector(words, [](std::string &word) { return word.data(); });
    arguments.push_back(nullptr);

    // In a group of its own, so that Ctrl-C is not taken for a crash of the candidate.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t child = 0;
    int code =
        posix_spawn(&child, program_.c_str(), &actions, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0)
      return fail(Fault::System, "cannot start {0}: {1}", program_, llvm::sys::StrError(code));
    return child;
  }

  /// False after the timeout. That counts slices of waiting, so a suspended tuner blames nobody.
  static Expected<bool> readUntilEnd(int pipe, double timeout, function_ref<Error()> goOn,
                                     std::string &text) {
    for (double waited = 0; waited < timeout; waited += sliceMilliseconds * 1e-3) {
      pollfd readable{.fd = pipe, .events = POLLIN};
      while (text.size() < (1 << 20) && poll(&readable, 1, sliceMilliseconds) > 0) {
        char buffer[4096];
        ssize_t count = llvm::sys::RetryAfterSignal(-1, ::read, pipe, +buffer, sizeof buffer);
        if (count <= 0)
          return true;
        text.append(buffer, count);
      }
      if (Error error = goOn())
        return error;
    }
    return false;
  }

  std::string program_;
};

} // namespace

std::unique_ptr<Runner> createLocalRunner(std::string program) {
  return std::make_unique<LocalRunner>(std::move(program));
}

} // namespace tenon::autotune
