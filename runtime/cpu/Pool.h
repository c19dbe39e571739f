// The threads that share a step's tasks. Any thread may use a pool.
#pragma once

#include "runtime/cpu/TaskShares.h"
#include "runtime/include/tenon/runtime.h"
#include "runtime/system/Fork.h"

namespace tenon::runtime {

class Pool {
  class Team;

public:
  static constexpr int maxThreads = 1024;

  /// `threads` counts the caller. With `parallelFor`, the host supplies the threads.
  explicit Pool(int threads, TenonParallelFor parallelFor = nullptr, void *user = nullptr);
  ~Pool();

  /// One run's use of the pool. Workers spin between its launches, instead of sleeping.
  class Session {
  public:
    /// Without `wakeNow`, the workers are left asleep until a launch has tasks for them.
    explicit Session(Pool &pool, bool wakeNow = true);
    Session(const Session &) = delete;
    ~Session();

    /// Runs all tasks, alone if another run is using the threads. Returns nonzero if any failed.
    int32_t launch(const Launch &launch);
    bool hasWokenWorkers() const { return hasWoken; }

  private:
    void wake();

    Pool &pool;
    Team &team;
    bool hasWoken = false;
  };

  const int threads;

private:
  Team &team();

  const TenonParallelFor parallelFor;
  void *const user;
  PerProcess<Team> teams;
};

} // namespace tenon::runtime
