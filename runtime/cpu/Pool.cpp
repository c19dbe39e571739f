#include "runtime/cpu/Pool.h"

#include "runtime/Error.h"
#include "runtime/cpu/FloatMode.h"
#include "runtime/system/Clock.h"
#include "runtime/system/Spin.h"

#include <algorithm>
#include <thread>

namespace tenon::runtime {

// How long a worker without a task keeps its core, in nanoseconds. Waking it again costs tens of
// microseconds, which is longer than many steps take.
static constexpr int64_t yieldAfter = 50'000;
static constexpr int64_t spinAfterRun = 200'000;
static constexpr int64_t spinDuringRun = 2'000'000;

class Pool::Team {
public:
  Team(int threads, bool startWorkers) : shares(threads) {
    try {
      for (int thread = 1; startWorkers && thread < threads; ++thread) {
        workers.emplace_back([this, thread] { serve(thread); });
        pthread_setname_np(workers.back().native_handle(), concat("tenon-", thread).c_str());
      }
    } catch (const std::system_error &error) {
      stop();
      fail(TENON_SYSTEM_ERROR, "cannot start ", threads, " threads: ", error.what());
    }
  }
  ~Team() { stop(); }

  TaskShares shares;
  alignas(cacheSpacing) std::atomic<bool> busy = false;
  alignas(cacheSpacing) std::atomic<int> sessions = 0;
  Bell wake;

private:
  void serve(int thread) {
    KernelFloatMode mode;
    auto ready = [&] { return shares.hasShare(thread) || stopping.load(); };
    while (!stopping.load()) {
      if (spinUntil(ready) || keepSpinningUntil(ready))
        shares.work(thread);
      else
        wake.sleepUnless(ready);
    }
  }

  template <typename Condition>
  bool keepSpinningUntil(Condition ready) const {
    Clock clock;
    int64_t start = clock.now();
    for (int64_t idle = 0, limit = spinAfterRun; idle < limit; idle = clock.now() - start) {
      if (spinUntil(ready))
        return true;
      if (sessions.load(std::memory_order_relaxed))
        limit = std::min(idle + spinAfterRun, spinDuringRun);
      if (idle > yieldAfter)
        std::this_thread::yield();
    }
    return false;
  }

  void stop() {
    stopping.store(true);
    wake.ring();
    for (std::thread &worker : workers)
      worker.join();
  }

  alignas(cacheSpacing) std::atomic<bool> stopping = false;
  std::vector<std::thread> workers;
};

Pool::Pool(int threads, TenonParallelFor parallelFor, void *user)
    : threads(threads), parallelFor(parallelFor), user(user) {
  if (threads < 1 || threads > maxThreads)
    fail(TENON_BAD_ARGUMENT, "threads must be from 1 to ", maxThreads, ", not ", threads);
  team();
}

Pool::~Pool() = default;

Pool::Team &Pool::team() { return teams.get(threads, parallelFor == nullptr); }

Pool::Session::Session(Pool &pool, bool wakeNow) : pool(pool), team(pool.team()) {
  if (wakeNow)
    wake();
}

Pool::Session::~Session() {
  if (hasWoken)
    team.sessions.fetch_sub(1, std::memory_order_relaxed);
}

void Pool::Session::wake() {
  hasWoken = true;
  team.sessions.fetch_add(1);
  team.wake.ring();
}

static void workForHost(void *shares, int32_t thread) {
  KernelFloatMode mode;
  static_cast<TaskShares *>(shares)->work(thread);
}

int32_t Pool::Session::launch(const Launch &launch) {
  if (launch.tasks > 1 && !hasWoken)
    wake();
  if (launch.tasks <= 1 || launch.tasks > TaskShares::maxTasks ||
      team.busy.exchange(true, std::memory_order_acquire))
    return launch.kernel(launch.arguments, 0, launch.tasks, launch.scratch);

  team.shares.publish(launch);
  if (pool.parallelFor) {
    auto threads = static_cast<int32_t>(std::min<intptr_t>(pool.threads, launch.tasks));
    pool.parallelFor(pool.user, threads, workForHost, &team.shares);
  } else {
    // A worker that is falling asleep then sees either its share or the bell.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    team.wake.ring();
  }
  team.shares.work(0);
  int32_t failed = team.shares.finish();
  team.busy.store(false, std::memory_order_release);
  return failed;
}

} // namespace tenon::runtime
