// The program that measures for the tuner. It is a process of its own because a candidate may crash
// or hang. Protocol.h says how it is called.
#include "autotune/runner/Benchmark.h"
#include "autotune/runner/Identity.h"
#include "runtime/Error.h"

#include <csignal>
#include <cstdio>
#include <fstream>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

namespace tenon::autotune {
namespace {

using namespace runtime;

/// `items` is a string or a vector.
void writeBlock(std::ostream &reply, const auto &items) {
  auto size = std::ssize(std::as_bytes(std::span(items)));
  reply.write(reinterpret_cast<const char *>(&size), sizeof size);
  reply.write(reinterpret_cast<const char *>(items.data()), size);
}

void replyWithTimes(std::ostream &reply, const Request &request, std::span<char *> paths) {
  if (paths.size() < 2)
    fail(TENON_BAD_ARGUMENT, "there is no module to time");
  bool onCpu = ModuleFile::fromPath(paths[1])->manifest.device == "cpu";
  LoadOptions options{.pool = std::make_shared<Pool>(onCpu ? request.threads : 1)};
  std::deque<TimedModule> modules;
  for (const char *path : paths.subspan(1))
    modules.emplace_back(path, options);
  timeInAlternation(request, *options.pool, modules, readFile(paths[0]));

  for (const TimedModule &timed : modules) {
    std::vector<double> steps;
    for (const std::vector<double> &samples : timed.steps)
      steps.push_back(median(samples));
    writeBlock(reply, timed.samples);
    writeBlock(reply, steps);
    writeBlock(reply, timed.outputs);
  }
}

void replyWithIdentity(std::ostream &reply, Action action, std::span<char *> paths) {
  Identity identity =
      action == Action::IdentifyCpu
          ? identifyCpu()
          : identifyOpenClDevice(action == Action::IdentifyOpenClCpu ? "cpu" : "gpu",
                                 paths.empty() ? "" : readFile(paths[0]));
  writeBlock(reply, identity.name);
  writeBlock(reply, identity.driver);
}

void serve(std::span<char *> paths) {
  Request request;
  std::string bytes = readFile(paths[1]);
  bytes.copy(reinterpret_cast<char *>(&request), sizeof request);
  if (bytes.size() != sizeof request || request.version != protocolVersion)
    fail(TENON_UNSUPPORTED, "the tuner and its runner are of different versions of Tenon");

  std::ofstream reply(paths[0], std::ios::binary);
  if (request.action == Action::Time)
    replyWithTimes(reply, request, paths.subspan(2));
  else
    replyWithIdentity(reply, request.action, paths.subspan(2));
  if (!reply.flush())
    failWithErrno(TENON_SYSTEM_ERROR, "cannot write the reply");
}

int exitStatusOf(TenonStatus status) {
  if (status == TENON_UNSUPPORTED)
    return unsupportedStatus;
  return status == TENON_BAD_INPUT ? badInputStatus : failedStatus;
}

/// Ends this process with its parent, however that ends.
void followParent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have ended before that call. If so, standard error's pipe has no reader.
  pollfd pipe{.fd = STDERR_FILENO};
  if (poll(&pipe, 1, 0) > 0 && (pipe.revents & POLLERR))
    std::raise(SIGKILL);
}

} // namespace
} // namespace tenon::autotune

int main(int count, char **words) {
  using namespace tenon::autotune;
  if (count < 3) {
    std::fputs("usage: tenon-runner REPLY REQUEST [INPUTS MODULE...]\nThe tuner starts this.\n",
               stderr);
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
    return exitStatusOf(error.status);
  }
}
