#include "tests/runtime/FakeClock.h"

#include <deque>
#include <latch>
#include <thread>

namespace tenon::test {
namespace {

/// A run takes one second.
class ExactTimers : public testing::Test {
protected:
  void run() { runtime::Module::Lease(*module)->run({&tick.input, 1}, {}); }
  static std::pair<double, double> timesOf(const runtime::Timer &timer) {
    return {timer.read().seconds, timer.read().device_seconds};
  }

  FakeClock clock;
  std::shared_ptr<runtime::Module> module = clock.load(hookModule(1, 1));
  HookCall tick{[this](int, intptr_t, void *) {
    clock.now += second;
    return false;
  }};
};

using testing::Pair;

TEST_F(ExactTimers, KeepDeviceTimeAndWallTimeApart) {
  run();
  runtime::Timer timer(module->timers);
  run();
  clock.now += 5 * second;
  EXPECT_THAT(timesOf(timer), Pair(6, 1));
  run();
  timer.stop();
  run();
  timer.stop();
  EXPECT_THAT(timesOf(timer), Pair(7, 2));
}

TEST_F(ExactTimers, NestToAnyDepth) {
  constexpr int depth = 500;
  std::deque<runtime::Timer> timers;
  for (int level = 0; level < depth; ++level) {
    timers.emplace_back(module->timers);
    run();
  }
  for (int level = depth - 1; level >= 0; --level) {
    timers[level].stop();
    EXPECT_THAT(timesOf(timers[level]), Pair(depth - level, depth - level));
  }
}

TEST_F(ExactTimers, Overlap) {
  runtime::Timer early(module->timers);
  run();
  runtime::Timer late(module->timers);
  run();
  early.stop();
  run();
  run();
  EXPECT_THAT(timesOf(early), Pair(2, 2));
  EXPECT_THAT(timesOf(late), Pair(3, 3));
}

TEST_F(ExactTimers, SurviveAnAbandonedOne) {
  runtime::Timer outer(module->timers);
  {
    runtime::Timer abandoned(module->timers);
    run();
  }
  run();
  outer.stop();
  EXPECT_THAT(timesOf(outer), Pair(2, 2));
  EXPECT_FALSE(module->timers.anyOpen());
}

TEST_F(ExactTimers, CountOnlyTheirOwnThreadsRuns) {
  runtime::Timer ours(module->timers);
  std::thread([&] {
    runtime::Timer theirs(module->timers);
    run();
    run();
    EXPECT_THAT(timesOf(theirs), Pair(2, 2));
  }).join();
  run();
  EXPECT_THAT(timesOf(ours), Pair(3, 1));
}

TEST_F(ExactTimers, CountARunForThoseOpenWhenItWasSubmitted) {
  std::latch opened(1);
  HookCall slow([&](int, intptr_t, void *) {
    opened.wait();
    clock.now += second;
    return false;
  });
  runtime::Timer before(module->timers);
  auto job = runtime::Job::submit(module, {&slow.input, 1}, {}, nullptr);
  runtime::Timer after(module->timers);
  opened.count_down();
  ASSERT_TRUE(job->waitFor(60));
  EXPECT_THAT(timesOf(before), Pair(1, 1));
  EXPECT_THAT(timesOf(after), Pair(1, 0));
}

using RealTimers = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, RealTimers, eachDevice, testing::PrintToStringParamName());

TEST_P(RealTimers, CoverTheSumOfThoseInside) {
  Module module = load(scaleModule(GetParam()));
  Context context(module);
  ScaleCall call;
  double wall = 0, device = 0;
  Timer outer = module.timer();
  for (int repeat = 0; repeat < 100; ++repeat) {
    Timer inner = module.timer(), abandoned = module.timer();
    call.run(context);
    inner.stop();
    wall += inner.seconds();
    device += inner.deviceSeconds();
  }
  outer.stop();
  EXPECT_GT(device, 0);
  EXPECT_EQ(outer.deviceSeconds(), device);
  EXPECT_GE(outer.seconds(), wall);
}

TEST_P(RealTimers, OverlapAndOutliveTheirModule) {
  auto module = std::make_unique<Module>(load(scaleModule(GetParam())));
  ScaleCall call;
  Timer whole = module->timer(), early = module->timer();
  module->runAsync(call.inputs, call.outputs).get();
  Timer late = module->timer();
  early.stop();
  module->runAsync(call.inputs, call.outputs).get();
  module.reset();
  EXPECT_GT(late.deviceSeconds(), 0);
  EXPECT_EQ(early.deviceSeconds() + late.deviceSeconds(), whole.deviceSeconds());
}

TEST_P(RealTimers, OfDifferentThreadsDoNotMeet) {
  Module module = load(scaleModule(GetParam()));
  Timer bystander = module.timer();
  auto work = [&] {
    Context context(module);
    ScaleCall call;
    Timer outer = module.timer();
    double inside = 0;
    for (int repeat = 0; repeat < 100; ++repeat) {
      Timer inner = module.timer();
      call.run(context);
      inside += inner.deviceSeconds();
    }
    EXPECT_EQ(outer.deviceSeconds(), inside);
  };
  {
    std::jthread first(work), second(work), third(work);
  }
  EXPECT_EQ(bystander.deviceSeconds(), 0);
}

TEST_P(RealTimers, EndWhenNothingWasLaunched) {
  Module module = load(idleModule(GetParam()));
  Timer unused = module.timer();
  unused.stop();
  Timer timer = module.timer();
  Context(module).run({}, {});
  timer.stop();
  EXPECT_EQ(unused.deviceSeconds(), 0);
  EXPECT_LE(timer.deviceSeconds(), timer.seconds());
}

} // namespace
} // namespace tenon::test
