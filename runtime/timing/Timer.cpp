#include "runtime/timing/Timer.h"

#include <algorithm>
#include <cmath>

namespace tenon::runtime {

/// Rounds down to a multiple of 2^-32 seconds. Sums of such numbers are exact, so rounding never
/// makes inner timers add up to more than the outer one.
static double toExactSeconds(int64_t nanoseconds) {
  return std::floor(toSeconds(std::max<int64_t>(nanoseconds, 0)) * 0x1p32) * 0x1p-32;
}

Timers::Ticket Timers::ticket() {
  // The system reuses its own thread numbers.
  static std::atomic<uint64_t> threadCount = 0;
  thread_local Ticket last{++threadCount};
  ++last.number;
  return last;
}

void Timers::charge(Ticket ticket, int64_t deviceNanoseconds) {
  double seconds = toExactSeconds(deviceNanoseconds);
  List &list = lists.get();
  std::lock_guard lock(list.mutex);
  for (Timer *timer : list.open)
    if (timer->opened.thread == ticket.thread && timer->opened.number < ticket.number)
      timer->deviceSeconds += seconds;
}

Timer::Timer(Timers &timers) : timers(timers) {
  Timers::List &list = timers.lists.get();
  std::lock_guard lock(list.mutex);
  list.open.push_back(this);
  timers.openCount.store(list.open.size(), std::memory_order_relaxed);
  start = timers.clock.now();
}

void Timer::stop() {
  Timers::List &list = timers.lists.get();
  std::lock_guard lock(list.mutex);
  if (end)
    return;
  end = timers.clock.now();
  std::erase(list.open, this);
  timers.openCount.store(list.open.size(), std::memory_order_relaxed);
}

TenonTimes Timer::read() const {
  std::lock_guard lock(timers.lists.get().mutex);
  return {toExactSeconds((end ? *end : timers.clock.now()) - start), deviceSeconds};
}

} // namespace tenon::runtime
