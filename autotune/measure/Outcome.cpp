#include "autotune/measure/Outcome.h"

#include <csignal>
#include <cstring>

namespace tenon::autotune {
namespace {

/// How often a job is started, if something keeps ending it from outside.
constexpr int mostStarts = 3;

double medianOf(std::vector<double> values) {
  llvm::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// The whole blocks at the start of a reply.
SmallVector<StringRef> blocksOf(StringRef reply) {
  SmallVector<StringRef> blocks;
  for (uint64_t size = 0; reply.size() >= sizeof size; reply = reply.drop_front(size)) {
    std::memcpy(&size, reply.data(), sizeof size);
    reply = reply.drop_front(sizeof size);
    if (reply.size() < size)
      break;
    blocks.push_back(reply.take_front(size));
  }
  return blocks;
}

std::vector<double> toDoubles(StringRef bytes) {
  std::vector<double> values(bytes.size() / sizeof(double));
  std::copy_n(bytes.data(), values.size() * sizeof(double),
              reinterpret_cast<char *>(values.data()));
  return values;
}

std::string describeExit(int status, StringRef errors) {
  if (status < 0)
    return llvm::formatv("signal {0} ({1})", -status, strsignal(-status));
  if (errors.trim().empty())
    return llvm::formatv("exit status {0}", status);
  return errors.trim().take_back(500).str();
}

Outcome readReply(const Job &job, StringRef reply) {
  SmallVector<StringRef> blocks = blocksOf(reply);
  if (blocks.size() < (job.modules == 0 ? 2 : 3 * job.modules))
    return {Status::Crashed, "its answer is cut short"};
  if (job.modules == 0)
    return {.hardware = {blocks[0].str(), blocks[1].str()}};

  Outcome outcome;
  auto isTime = [](double seconds) { return std::isfinite(seconds) && seconds > 0; };
  for (size_t first = 0; first < 3 * job.modules; first += 3) {
    Timing timing{toDoubles(blocks[first]), toDoubles(blocks[first + 1]), blocks[first + 2]};
    if (timing.samples.empty() || !llvm::all_of(timing.samples, isTime))
      return {Status::Untimed, "it reported no time"};
    outcome.timings.push_back(std::move(timing));
  }
  return outcome;
}

Outcome outcomeOf(const Job &job, const Exit &exit) {
  if (!exit.status)
    return {Status::Hung, llvm::formatv("it gave no answer in {0:F1} s", job.timeout)};
  if (*exit.status == 0)
    return readReply(job, exit.reply);
  return {.status = Status::Crashed,
          .message = describeExit(*exit.status, exit.errors),
          .isUnsupported = *exit.status == unsupportedStatus,
          .isInputsFault = *exit.status == badInputStatus};
}

/// No kernel raises these signals. A terminal, a user or the system sends them.
bool wasEndedFromOutside(int status) {
  return llvm::is_contained({SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGKILL}, -status);
}

Error startJobs(Runner &runner, ArrayRef<Job> jobs, OnOutcome finished, ShouldStop shouldStop,
                int start) {
  std::vector<Job> again;
  std::vector<size_t> numbers;
  auto onExit = [&](size_t number, const Exit &exit) -> Error {
    int status = exit.status.value_or(0);
    if (wasEndedFromOutside(status) && start < mostStarts) {
      again.push_back(jobs[number]);
      numbers.push_back(number);
      return Error::success();
    }
    // SIGKILL every time is the modules' fault after all: they take too much memory.
    if (wasEndedFromOutside(status) && status != -SIGKILL)
      return fail(Fault::System, "something keeps ending the runner with {0}",
                  describeExit(status, ""));
    return finished(number, outcomeOf(jobs[number], exit));
  };
  if (Error error = runner.run(jobs, onExit, shouldStop))
    return error;
  if (again.empty() || shouldStop())
    return Error::success();
  auto renumber = [&](size_t number, const Outcome &outcome) {
    return finished(numbers[number], outcome);
  };
  return startJobs(runner, again, renumber, shouldStop, start + 1);
}

} // namespace

double Timing::median() const { return medianOf(samples); }

Ratio Ratio::of(const Timing &timing, const Timing &reference) {
  std::vector<double> ratios;
  for (auto [sample, other] : llvm::zip(timing.samples, reference.samples))
    ratios.push_back(sample / other);
  double median = medianOf(ratios);
  // So few samples say nothing about their spread.
  if (ratios.size() < 3)
    return {median, 0.03};
  std::vector<double> deviations;
  for (double ratio : ratios)
    deviations.push_back(std::fabs(ratio - median));
  // For normal noise, the median's error is 1.86 median deviations over the root of the count.
  return {median, 1.86 * medianOf(deviations) / std::sqrt(ratios.size())};
}

Error runJobs(Runner &runner, ArrayRef<Job> jobs, OnOutcome finished, ShouldStop shouldStop) {
  return startJobs(runner, jobs, finished, shouldStop, 1);
}

} // namespace tenon::autotune
