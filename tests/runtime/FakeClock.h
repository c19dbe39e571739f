#pragma once

#include "runtime/Context.h"
#include "tests/runtime/TestModules.h"

namespace tenon::test {

/// Nanoseconds that pass only when a test says so.
struct FakeClock {
  static int64_t read(void *self) { return static_cast<FakeClock *>(self)->now; }

  TenonMeasureOptions measuring(TenonMeasureOptions options = {}) {
    options.now = read;
    options.user = this;
    return options;
  }

  /// A module whose timers and profiler read this clock.
  std::shared_ptr<runtime::Module> load(const ModuleParts &parts, int threads = 1) {
    return std::make_shared<runtime::Module>(
        runtime::ModuleFile::fromMemory(bytesOf(parts)),
        runtime::LoadOptions{.threads = threads, .clock = {read, this}});
  }

  std::atomic<int64_t> now = 0;
};

inline constexpr int64_t millisecond = 1'000'000, second = 1'000'000'000;

} // namespace tenon::test
