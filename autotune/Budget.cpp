#include "autotune/Budget.h"

namespace tenon::autotune {

double Budget::elapsed() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Budget::startPhase(double reserve) {
  deadline_ = std::isfinite(seconds) ? seconds - reserve : HUGE_VAL;
}

bool Budget::shouldStop() {
  isInterrupted_ = isInterrupted_ || !heartbeat_();
  return isInterrupted_ || elapsed() >= deadline_;
}

} // namespace tenon::autotune
