// Busy waiting.
#pragma once

namespace tenon::runtime {

/// Spins briefly, and returns as soon as `ready` does.
template <typename Condition>
bool spinUntil(Condition ready) {
  for (int round = 0; round < 64; ++round) {
    if (ready())
      return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("isb");
#endif
  }
  return false;
}

} // namespace tenon::runtime
