// The time and the trials that one call of the tuner may spend, and when a step has to stop.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>

namespace tenon::autotune {

/// A call is a series of phases, each with a deadline. Stopping at one is not an error: a step
/// returns with its work unfinished, and the next phase starts.
class Budget {
public:
  /// `heartbeat` returns false to interrupt the call. Either limit may be infinite.
  Budget(double seconds, int64_t trials, std::function<bool()> heartbeat)
      : seconds(seconds), trialsLeft(trials), heartbeat_(std::move(heartbeat)) {}

  double elapsed() const;
  double remaining() const { return seconds - elapsed(); }

  /// Starts a phase that has to leave `reserve` seconds of the call unspent.
  void startPhase(double reserve);

  /// Ends the phase before its deadline.
  void endPhase() { deadline_ = 0; }

  /// Whether the phase is over or the call is interrupted. Once true, it stays so for the phase.
  /// Long steps ask several times a second, since this also calls `heartbeat`.
  bool shouldStop();

  bool isInterrupted() const { return isInterrupted_; }

  const double seconds;
  int64_t trialsLeft;

private:
  std::function<bool()> heartbeat_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double deadline_ = HUGE_VAL;
  bool isInterrupted_ = false;
};

} // namespace tenon::autotune
