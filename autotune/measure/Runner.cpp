#include "autotune/measure/Runner.h"

namespace tenon::autotune {
namespace {

/// An OpenCL driver compiles each module as it loads it.
double secondsToLoad(const Target &target) { return target.device == Device::Cpu ? 1 : 30; }

Expected<Job> createJob(const Target &target, const Request &request, double timeout) {
  auto file = MemoryFile::create({reinterpret_cast<const char *>(&request), sizeof request});
  if (!file)
    return file.takeError();
  return Job{.target = &target, .files = {*file}, .modules = 0, .timeout = timeout};
}

} // namespace

Expected<Job> Job::toTime(const Target &target, const Request &request, MemoryFile::Shared inputs,
                          ArrayRef<MemoryFile::Shared> modules, double expectedSeconds) {
  double eachModule = secondsToLoad(target) + 50 * expectedSeconds;
  Expected<Job> job = createJob(
      target, request, request.mostSeconds + static_cast<double>(modules.size()) * eachModule);
  if (!job)
    return job;
  job->files.push_back(std::move(inputs));
  llvm::append_range(job->files, modules);
  job->modules = modules.size();
  return job;
}

Expected<Job> Job::toIdentify(const Target &target) {
  constexpr Action byDevice[] = {Action::IdentifyCpu, Action::IdentifyOpenClCpu,
                                 Action::IdentifyOpenClGpu};
  constexpr double timeout = 30;
  Expected<Job> job =
      createJob(target, {.action = byDevice[static_cast<int>(target.device)]}, timeout);
  if (job)
    if (Error error = MemoryFile::create(target.deviceName).moveInto(job->files.emplace_back()))
      return error;
  return job;
}

} // namespace tenon::autotune
