// What a call may spend, and whether it may go on.
#pragma once

#include "ir/support/Error.h"

#include <chrono>
#include <functional>

namespace tenon::autotune {

class Budget {
public:
  /// `pulse` returns false to interrupt the call. Either limit may be infinite.
  Budget(double seconds, int64_t trials, std::function<bool()> pulse)
      : seconds(seconds), trialsLeft(trials), pulse_(std::move(pulse)) {}

  double elapsed() const;
  double remaining() const { return seconds - elapsed(); }

  /// Fails with `Fault::Interrupted` once the caller wants to stop, or the phase is out of time.
  Error goOn();

  /// An error that ends the phase as running out of time does.
  Error endPhase();

  /// Runs `phase`, which must end with `reserve` seconds to spare. Returns whether it finished.
  Expected<bool> spend(double reserve, llvm::function_ref<Error()> phase);

  const double seconds;
  int64_t trialsLeft;

private:
  std::function<bool()> pulse_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double deadline_ = HUGE_VAL;
  bool isInterrupted_ = false;
};

} // namespace tenon::autotune
