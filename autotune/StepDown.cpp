#include "autotune/StepDown.h"

#include "compiler/Targets.h"
#include "ir/target/GpuModel.h"

#include <chrono>

namespace tenon::autotune {
namespace {

/// In the runtime's message for a kernel that needs too many work-items, or too much local memory.
constexpr llvm::StringLiteral overLimit = "; compile or tune the model for this device";

std::optional<Target> gpuTargetOf(const CompileOptions &options) {
  auto targets = llvm::expectedToOptional(resolveTargets(options));
  return targets && targets->front().gpu ? std::optional(targets->front()) : std::nullopt;
}

Error unlessOverLimit(Error error) {
  return llvm::handleErrors(std::move(error), [](std::unique_ptr<Failure> failure) {
    return StringRef(failure->text).contains(overLimit) ? Error::success()
                                                        : Error(std::move(failure));
  });
}

} // namespace

Expected<TuneResult> steppingDown(CompileOptions compileOptions, TuneOptions options,
                                  Attempt attempt) {
  using Clock = std::chrono::steady_clock;
  std::optional<int64_t> &limit = compileOptions.target.groupLimit;
  while (true) {
    Clock::time_point start = Clock::now();
    Expected<TuneResult> result = attempt(compileOptions, options);
    if (result && limit)
      result->notes.push_back(llvm::formatv(
          "the default schedules did not load, so they now have at most {0} work-items in a "
          "group; compile with these records to get those",
          *limit));
    std::optional<Target> target = gpuTargetOf(compileOptions);
    if (result || !target || target->gpu->mostDefaultItems == 1)
      return result;
    if (Error error = unlessOverLimit(result.takeError()))
      return error;
    limit = target->gpu->mostDefaultItems / 2;
    std::chrono::duration<double> spent = Clock::now() - start;
    options.seconds = std::max(options.seconds - spent.count(), 0.0);
  }
}

std::optional<int64_t> recordedGroupLimit(const RecordFile &file, const CompileOptions &options) {
  std::optional<Target> target = gpuTargetOf(options);
  if (!target)
    return std::nullopt;
  // Records from the target's own device come before all others.
  Platform platform = Platform::of(*target);
  std::optional<int64_t> limit;
  bool isFromOwn = false;
  for (const Record &record : file.records()) {
    bool isOwn = record.conditions.hardware.isNamed(target->deviceName);
    if (record.platform == platform && (isOwn || !isFromOwn)) {
      limit = record.groupLimit;
      isFromOwn = isOwn;
    }
  }
  return limit;
}

} // namespace tenon::autotune
