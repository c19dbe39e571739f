#include "autotune/measure/Identify.h"

namespace tenon::autotune {

Expected<Hardware> identifyHardware(Runner &runner, const Target &target, Budget &budget) {
  Expected<Job> job = Job::toIdentify(target);
  if (!job)
    return job.takeError();
  Hardware hardware;
  auto take = [&](size_t, const Outcome &outcome) -> Error {
    if (outcome.isUnsupported)
      return suggestCluster(cannotMeasure(target, outcome.message));
    if (outcome.status != Status::Ok)
      return fail(Fault::System, "the runner does not work: {0}", outcome.message);
    hardware = outcome.hardware;
    return Error::success();
  };
  if (Error error = runJobs(runner, *job, take, [&] { return budget.shouldStop(); }))
    return error;
  return hardware;
}

std::string cannotMeasure(const Target &target, StringRef reason) {
  return llvm::formatv("cannot measure the target {0} on this machine: {1}", target.name, reason);
}

Error suggestCluster(StringRef refusal) {
  return badInput("{0}; to tune for another machine, measure there with --scheduler", refusal);
}

} // namespace tenon::autotune
