#pragma once

#include "runtime/system/Clock.h"

#include <memory>
#include <optional>
#include <string>

namespace tenon::runtime {

class Pool;

/// As TenonLoadOptions.
struct LoadOptions {
  int threads = 0;
  bool inspectOnly = false;
  std::shared_ptr<Pool> pool;
  std::string device;
  std::optional<uint64_t> seed;
  Clock clock; ///< for timers and the profiler
};

} // namespace tenon::runtime
