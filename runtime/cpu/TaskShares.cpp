#include "runtime/cpu/TaskShares.h"

#include "runtime/system/Clock.h"
#include "runtime/system/Spin.h"

namespace tenon::runtime {

/// A task that takes longer than this to finish is likely on a thread that lost its core.
static constexpr int64_t finishSpinNanoseconds = 500'000;

std::optional<uint32_t> TaskShares::Share::take(bool fromFront) {
  Range seen = range.load(std::memory_order_relaxed);
  while (!seen.empty()) {
    Range rest = fromFront ? Range{seen.begin + 1, seen.end} : Range{seen.begin, seen.end - 1};
    // A thread that saw an earlier launch's equal range simply joins the present launch.
    if (range.compare_exchange_weak(seen, rest, std::memory_order_acquire,
                                    std::memory_order_relaxed))
      return fromFront ? seen.begin : rest.end;
  }
  return std::nullopt;
}

void TaskShares::publish(const Launch &next) {
  launch = next;
  failed.store(0, std::memory_order_relaxed);
  unfinished.store(next.tasks, std::memory_order_relaxed);
  size_t count = shares.size();
  auto boundary = [&](size_t thread) {
    return static_cast<uint32_t>((next.tasks * thread + count - 1) / count);
  };
  for (size_t thread = 0; thread < count; ++thread)
    shares[thread].range.store({boundary(thread), boundary(thread + 1)}, std::memory_order_release);
}

void TaskShares::work(int thread) {
  intptr_t done = 0;
  for (size_t distance = 0; distance < shares.size(); ++distance) {
    Share &share = shares[(thread + distance) % shares.size()];
    for (; std::optional<uint32_t> task = share.take(distance == 0); ++done)
      if (launch.kernel(launch.arguments, *task, *task + 1,
                        launch.scratch + thread * launch.scratchStride))
        failed.store(1, std::memory_order_relaxed);
  }
  if (done && unfinished.fetch_sub(done) == done)
    finished.ring();
}

int32_t TaskShares::finish() {
  auto over = [this] { return unfinished.load() == 0; };
  if (!spinUntil(over)) {
    Clock clock;
    int64_t deadline = clock.now() + finishSpinNanoseconds;
    while (!spinUntil(over))
      if (clock.now() > deadline)
        finished.sleepUnless(over);
  }
  return failed.load(std::memory_order_relaxed);
}

} // namespace tenon::runtime
