// Timers that nest and overlap.
//
// A timer owns no events and waits for nothing. When a run ends, its device time is added to every
// timer that was open on its thread when it began, so no timer can take from another.
#pragma once

#include "runtime/include/tenon/runtime.h"
#include "runtime/system/Clock.h"
#include "runtime/system/Fork.h"

#include <mutex>
#include <optional>
#include <vector>

namespace tenon::runtime {

class Timer;

/// A module's open timers. Any thread may use it.
class Timers {
public:
  /// A moment in the life of one thread. Later ones have higher numbers.
  struct Ticket {
    uint64_t thread = 0;
    uint64_t number = 0;
  };

  explicit Timers(Clock clock) : clock(clock) {}

  bool anyOpen() const { return openCount.load(std::memory_order_relaxed); }
  /// Stands for the timers that this thread has open now.
  static Ticket ticket();
  /// Those that have been stopped since get nothing.
  void charge(Ticket ticket, int64_t deviceNanoseconds);

  const Clock clock;

private:
  friend Timer;

  struct List {
    std::mutex mutex; ///< also guards the timers' fields
    std::vector<Timer *> open;
  };

  PerProcess<List> lists;
  std::atomic<size_t> openCount = 0;
};

/// Starts when it is made.
class Timer {
public:
  /// `timers` must outlive this.
  explicit Timer(Timers &timers);
  Timer(const Timer &) = delete;
  ~Timer() { stop(); }

  void stop();
  TenonTimes read() const;

private:
  friend Timers;

  Timers &timers;
  const Timers::Ticket opened = Timers::ticket();
  int64_t start;
  std::optional<int64_t> end;
  double deviceSeconds = 0;
};

} // namespace tenon::runtime
