// Makes a fork wait while other threads are in native code that takes locks: a child would inherit
// such a lock, and no thread to release it. C++ takes one to initialise any local static.
#pragma once

#include "python/native/Gil.h"

#include <atomic>
#include <chrono>
#include <pthread.h>
#include <thread>

namespace tenon::python {

/// Python forks with the GIL, and entering needs the GIL, so no thread enters while a fork waits.
class ForkBarrier {
public:
  /// Once, when the extension is imported.
  static void install() {
    pthread_atfork(waitUntilEmpty, nullptr, [] { inside = 0; });
  }

  /// With the GIL.
  static void enter() { ++inside; }
  /// Before asking for the GIL again.
  static void leave() { --inside; }

private:
  static void waitUntilEmpty() {
    while (inside > 0 && PyGILState_Check())
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  static inline std::atomic<int> inside = 0;
};

/// `withoutGil`, inside the barrier.
template <typename Work>
void withoutGilOrForks(Work work) {
  ForkBarrier::enter();
  withoutGil([&] {
    struct Leave {
      ~Leave() { ForkBarrier::leave(); }
    } leave;
    work();
  });
}

} // namespace tenon::python
