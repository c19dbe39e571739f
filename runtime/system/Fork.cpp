#include "runtime/system/Fork.h"

#include <pthread.h>

namespace tenon::runtime {

uint32_t forkCount() {
  // Only a new child writes it, while it still has one thread.
  static uint32_t count = 0;
  [[maybe_unused]] static int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

} // namespace tenon::runtime
