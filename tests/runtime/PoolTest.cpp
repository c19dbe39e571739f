#include "runtime/system/Cgroups.h"
#include "runtime/system/Descriptor.h"
#include "runtime/system/ThreadLimit.h"
#include "tests/runtime/TestModules.h"

#include <cfenv>
#include <filesystem>
#include <latch>
#include <optional>
#include <thread>

namespace tenon::test {
namespace {

bool flushesDenormals() {
  volatile float denormal = 1e-40f;
  return denormal * 2 == 0;
}

/// Succeeds only if `threads` tasks run at once, each without denormals.
bool runsInParallel(Context &context, int threads) {
  std::latch together(threads);
  std::atomic<int> flushing = 0;
  HookCall([&](int, intptr_t, void *) {
    together.arrive_and_wait();
    flushing += flushesDenormals();
    return false;
  }).run(context);
  return flushing == threads;
}

TEST(Pool, RunsEachTaskOnceAndStepsInOrder) {
  constexpr int steps = 300;
  for (auto [threads, tasks] :
       {std::pair{1, 5}, {2, 1}, {2, 2}, {2, 33}, {3, 7}, {8, 3}, {8, 64}}) {
    Context context(load(hookModule(steps, tasks), {.threads = threads}));
    std::vector<int> visits(tasks);
    std::atomic<int> finished = 0;
    HookCall([&, tasks = tasks](int step, intptr_t task, void *) {
      return visits[task]++ != step || finished++ / tasks != step;
    }).run(context);
    EXPECT_THAT(visits, Each(steps));
  }
}

TEST(Pool, StartsEachThreadOnItsOwnShareWithItsOwnScratch) {
  Context context(load(hookModule(1, 12), {.threads = 3}));
  std::mutex mutex;
  std::map<char *, intptr_t> firstTasks;
  std::latch together(3);
  HookCall([&](int, intptr_t task, void *scratch) {
    std::unique_lock lock(mutex);
    if (firstTasks.emplace(static_cast<char *>(scratch), task).second) {
      lock.unlock();
      together.arrive_and_wait();
    }
    return false;
  }).run(context);
  char *first = firstTasks.begin()->first;
  using testing::Pair;
  EXPECT_THAT(firstTasks, ElementsAre(Pair(first, 0), Pair(first + ScratchBytes, 4),
                                      Pair(first + 2 * ScratchBytes, 8)));
}

TEST(Pool, StealsFromTheFarEndOfAStalledThread) {
  Context context(load(hookModule(1, 8), {.threads = 2}));
  std::latch stalled(1), othersDone(7);
  std::vector<intptr_t> order;
  HookCall([&](int, intptr_t task, void *) {
    if (task == 4) {
      stalled.count_down();
      othersDone.wait();
    } else {
      stalled.wait();
      order.push_back(task);
      othersDone.count_down();
    }
    return false;
  }).run(context);
  EXPECT_THAT(order, ElementsAre(0, 1, 2, 3, 7, 6, 5));
}

TEST(Pool, FlushesDenormalsOnEveryThread) {
  Context context(load(hookModule(1, 4), {.threads = 4}));
  EXPECT_TRUE(runsInParallel(context, 4));
  EXPECT_FALSE(flushesDenormals());
}

TEST(Pool, LetsACallerThatFindsItBusyWorkAlone) {
  Pool pool(2);
  Context outer(load(hookModule(1, 2), {.pool = pool.get()}));
  Context inner(load(scaleModule(), {.pool = pool.get()}));
  ScaleCall call;
  HookCall([&](int, intptr_t task, void *) {
    if (task == 0)
      call.run(inner);
    return false;
  }).run(outer);
  EXPECT_TRUE(call.isRight());
  EXPECT_EQ(workerStates().size(), 1u);
}

TEST(Pool, SleepsWhenIdleAndWakesAgain) {
  Context context(load(hookModule(1, 3), {.threads = 3}));
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(runsInParallel(context, 3));
    for (int attempt = 0; attempt < 2000 && workerStates() != "SS"; ++attempt)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    EXPECT_EQ(workerStates(), "SS");
  }
}

TEST(Pool, PinsNoThread) {
  auto affinity = [] {
    cpu_set_t cores{};
    sched_getaffinity(0, sizeof cores, &cores);
    return CPU_COUNT(&cores);
  };
  int before = affinity();
  Context context(load(hookModule(1, 2), {.threads = 2}));
  std::latch together(2);
  HookCall([&](int, intptr_t, void *) {
    together.arrive_and_wait();
    EXPECT_EQ(affinity(), before);
    return false;
  }).run(context);
}

TEST(Pool, IsNotStartedForStepsOfOneTask) {
  Module module = load(scaleModule(Device::Cpu, 16, 1), {.threads = 4});
  EXPECT_EQ(workerStates(), "");
}

TEST(Pool, UsesTheHostsParallelFor) {
  auto spawn = [](void *calls, int32_t count, void (*task)(void *, int32_t), void *closure) {
    ++*static_cast<int *>(calls);
    std::vector<std::jthread> threads;
    for (int32_t index = 0; index < count; ++index)
      threads.emplace_back([=] {
        std::fesetenv(FE_DFL_ENV);
        task(closure, index);
        EXPECT_FALSE(flushesDenormals());
      });
  };
  int calls = 0;
  Context context(load(hookModule(1, 3), {.pool = Pool(3, spawn, &calls).get()}));
  EXPECT_EQ(workerStates(), "");
  EXPECT_TRUE(runsInParallel(context, 3));
  EXPECT_EQ(calls, 1);
}

TEST(Fork, LeavesAPoolThatTheChildCanRunOrFree) {
  std::optional<Context> context(load(hookModule(1, 2), {.threads = 2}));
  EXPECT_TRUE(runsInParallel(*context, 2));
  EXPECT_TRUE(succeedsInChild([&] {
    bool parallel = runsInParallel(*context, 2);
    context.reset();
    return parallel && workerStates().size() <= 1;
  }));
  EXPECT_TRUE(succeedsInChild([&] {
    context.reset();
    return true;
  }));
  EXPECT_TRUE(runsInParallel(*context, 2));
}

TEST(Fork, InTheMiddleOfAnotherThreadsRunIsHarmless) {
  Module module = load(hookModule(1, 2), {.threads = 2});
  std::latch entered(2), forked(1);
  HookCall blocked([&](int, intptr_t, void *) {
    entered.count_down();
    forked.wait();
    return false;
  });
  Future running = module.runAsync(blocked.input, {});
  entered.wait();
  EXPECT_TRUE(succeedsInChild([&] {
    HookCall quick([](int, intptr_t, void *) { return false; });
    module.runAsync(quick.input, {}).get();
    Context context(module);
    return runsInParallel(context, 2) &&
           failureOf(TENON_BAD_ARGUMENT, [&] { running.get(); }).ends_with("only in the parent");
  }));
  forked.count_down();
}

TEST(ThreadLimit, FollowsAffinity) {
  std::thread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(runtime::availableThreads(), 1);
    ModuleParts parts = scaleModule();
    replace(parts.manifest, "\"threads\":1", "\"threads\":8");
    Module module = load(parts);
    EXPECT_EQ(workerStates(), "");
  }).join();
}

TEST(ThreadLimit, IsTheTightestQuotaOfTheCgroups) {
  std::filesystem::path root = temporaryPath("cgroup");
  auto write = [&](const char *name, const char *text) {
    std::filesystem::create_directories((root / name).parent_path());
    runtime::replaceFile(root / name, text);
  };
  write("pod/cpu.max", "350000 100000\n");
  write("pod/app/cpu.max", "max 100000\n");
  write("pod/small/cpu.max", "20000 100000\n");
  write("cpu/job/cpu.cfs_quota_us", "200000\n");
  write("cpu/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(runtime::cgroupQuota("0::/\n", root), std::nullopt);
  EXPECT_EQ(runtime::cgroupQuota("0::/pod/app\n", root), 3);
  EXPECT_EQ(runtime::cgroupQuota("0::/pod/small\n", root), 1);
  EXPECT_EQ(runtime::cgroupQuota("3:cpuset:/job\n", root), std::nullopt);
  EXPECT_EQ(runtime::cgroupQuota("3:cpuset:/\n2:cpu,cpuacct:/job\n", root), 2);
}

} // namespace
} // namespace tenon::test
