#pragma once

#include <cstdint>
#include <ctime>

namespace tenon::runtime {

/// Monotonic nanoseconds: the system's, unless a function is given.
struct Clock {
  int64_t (*read)(void *user) = nullptr;
  void *user = nullptr;

  int64_t now() const {
    if (read)
      return read(user);
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  }
};

/// Nanoseconds that advance only every few milliseconds, and are several times cheaper to read.
inline int64_t coarseNow() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

constexpr double toSeconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

} // namespace tenon::runtime
