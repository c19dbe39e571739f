// Sleeping on a word of memory. std::atomic::wait adds spinning and a shared table of its own.
#pragma once

#include <atomic>
#include <climits>
#include <cstdint>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tenon::runtime {

/// Lets threads sleep until a condition holds. Ringing costs one load if nobody sleeps.
class Bell {
public:
  /// May return early. `ready` must use sequentially consistent loads.
  template <typename Condition>
  void sleepUnless(Condition ready) {
    uint32_t seen = word.fetch_or(sleepers) | sleepers;
    if (!ready())
      syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
  }

  /// Call after a sequentially consistent store that makes the condition true.
  void ring() {
    uint32_t seen = word.load();
    // Adding one clears the flag and changes the count. If that fails, another thread has rung.
    if ((seen & sleepers) && word.compare_exchange_strong(seen, seen + 1))
      syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
  }

private:
  static constexpr uint32_t sleepers = 1;
  std::atomic<uint32_t> word = 0; ///< `sleepers`, and above it a count of rings
};

} // namespace tenon::runtime
