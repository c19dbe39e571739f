#include "autotune/measure/Runner.h"

#include <cstring>

namespace tenon::autotune {
namespace {

double medianOf(std::vector<double> values) {
  llvm::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::optional<StringRef> takeBlock(StringRef &bytes) {
  uint64_t size = 0;
  if (bytes.size() < sizeof size)
    return std::nullopt;
  std::memcpy(&size, bytes.data(), sizeof size);
  bytes = bytes.drop_front(sizeof size);
  if (bytes.size() < size)
    return std::nullopt;
  return std::exchange(bytes, bytes.drop_front(size)).take_front(size);
}

std::vector<double> toDoubles(StringRef bytes) {
  std::vector<double> values(bytes.size() / sizeof(double));
  std::copy_n(bytes.data(), values.size() * sizeof(double),
              reinterpret_cast<char *>(values.data()));
  return values;
}

} // namespace

Expected<Job> Job::create(const Target &target, const Request &request, MemoryFile::Shared inputs,
                          ArrayRef<MemoryFile::Shared> modules, double expectedSeconds) {
  auto header = MemoryFile::create({reinterpret_cast<const char *>(&request), sizeof request});
  if (!header)
    return header.takeError();
  // An OpenCL driver compiles each module as it loads it.
  double loading = target.device == Device::Cpu ? 1 : 30;
  Job job{&target,
          {*header, std::move(inputs)},
          request.mostSeconds +
              static_cast<double>(modules.size()) * (loading + 50 * expectedSeconds)};
  llvm::append_range(job.files, modules);
  return job;
}

double Timing::median() const { return medianOf(samples); }

Ratio::Ratio(const Timing &timing, const Timing &reference) {
  std::vector<double> ratios;
  for (auto [sample, other] : llvm::zip(timing.samples, reference.samples))
    ratios.push_back(sample / other);
  median = medianOf(ratios);
  for (double &ratio : ratios)
    ratio = std::fabs(ratio - median);
  // For normal noise, the median's error is 1.86 median deviations over the root of the count.
  error = ratios.size() < 3 ? 0.03 : 1.86 * medianOf(ratios) / std::sqrt(ratios.size());
}

Outcome::Outcome(const Job &job, const Exit &exit) {
  auto setFailure = [&](Status failure, std::string text) {
    status = failure;
    message = std::move(text);
    timings.clear();
  };
  if (!exit.status) {
    setFailure(Status::Hung, llvm::formatv("it gave no answer in {0:F1} s", job.timeout));
    return;
  }
  if (int code = *exit.status; code != 0) {
    StringRef errors = StringRef(exit.errors).trim().take_back(500);
    setFailure(Status::Crashed,
               code < 0         ? llvm::formatv("signal {0} ({1})", -code, strsignal(-code)).str()
               : errors.empty() ? llvm::formatv("exit status {0}", code).str()
                                : errors.str());
    isUnsupported = code == unsupportedStatus;
    return;
  }
  for (StringRef rest = exit.output; timings.size() < job.modules();) {
    auto samples = takeBlock(rest), steps = takeBlock(rest), outputs = takeBlock(rest);
    if (!samples || !steps || !outputs) {
      setFailure(Status::Crashed, "its answer is cut short");
      return;
    }
    Timing &timing = timings.emplace_back(toDoubles(*samples), toDoubles(*steps), *outputs);
    if (timing.samples.empty() ||
        llvm::any_of(timing.samples, [](double s) { return !std::isfinite(s) || s <= 0; })) {
      setFailure(Status::Untimed, "it reported no time");
      return;
    }
  }
}

} // namespace tenon::autotune
