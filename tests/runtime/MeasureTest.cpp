#include "runtime/timing/Measure.h"
#include "runtime/cpu/Pool.h"
#include "runtime/timing/Profile.h"
#include "tests/runtime/FakeClock.h"

#include <cmath>
#include <latch>

namespace tenon::test {
namespace {

using testing::DoubleEq;
using testing::DoubleNear;

class Measuring : public testing::Test {
protected:
  /// Each repeat advances the clock by `nanoseconds`.
  runtime::Measurement measureWork(int64_t nanoseconds, TenonMeasureOptions options = {}) {
    return runtime::measure(
        [&](int64_t count) {
          repeats += count;
          clock.now += count * nanoseconds;
        },
        clock.measuring(options));
  }

  FakeClock clock;
  int64_t repeats = 0;
};

TEST_F(Measuring, BatchesShortWorkAndReachesTheMinimumTime) {
  runtime::Measurement result = measureWork(60);
  EXPECT_THAT(result.samples, Each(DoubleEq(60e-9)));
  EXPECT_GT(result.batch, 1000);
  EXPECT_GE(60e-9 * result.batch * result.samples.size(), 0.2);
  EXPECT_LT(clock.now, 250 * millisecond);
}

TEST_F(Measuring, TakesTheMinimumOfSamplesAfterWarmingUp) {
  runtime::Measurement result = measureWork(second, {.min_samples = 3});
  EXPECT_THAT(result.samples, ElementsAre(1, 1, 1));
  EXPECT_EQ(repeats, 4);
}

TEST_F(Measuring, LeavesOutAColdFirstRun) {
  auto work = [&] { clock.now += repeats++ ? 1000 : 50 * millisecond; };
  Measurement result = measure(work, clock.measuring());
  EXPECT_THAT(result.samples, Each(DoubleEq(1e-6)));
  EXPECT_GT(result.batch, 1);
}

TEST_F(Measuring, EndsWhenTheClockStandsStillOrRunsBackwards) {
  for (int64_t nanoseconds : {0, -5}) {
    repeats = 0;
    runtime::Measurement result = measureWork(nanoseconds, {.min_seconds = 100});
    EXPECT_THAT(result.samples, AllOf(Each(0), testing::Not(testing::IsEmpty())));
    EXPECT_LE(repeats, 1'000'000'000);
  }
}

TEST_F(Measuring, KeepsToItsBoundOnRepeats) {
  for (int64_t limit = 1; limit < 70; ++limit) {
    repeats = 0;
    EXPECT_THAT(measureWork(7, {.max_repeats = limit}).samples, Each(DoubleEq(7e-9)));
    EXPECT_LE(repeats, limit);
  }
}

TEST_F(Measuring, KeepsToItsBoundOnTime) {
  measureWork(second, {.max_seconds = 3, .min_samples = 100});
  EXPECT_EQ(repeats, 3);
  EXPECT_THAT(measureWork(60 * second).samples, ElementsAre(60));
}

TEST_F(Measuring, StopsWhenAskedOrWhenTheWorkFails) {
  auto late = [](void *fake) -> int32_t { return FakeClock::read(fake) > 10 * millisecond; };
  EXPECT_EQ(failureOf(TENON_STOPPED, [&] { measureWork(millisecond, {.stop = late}); }),
            "measuring was stopped");
  EXPECT_LT(repeats, 20);
  EXPECT_THROW(measure([] { throw std::out_of_range("work"); }), std::out_of_range);
}

TEST_F(Measuring, RefusesAnEndlessMinimum) {
  for (double seconds : {-1.0, double(NAN), double(INFINITY)})
    EXPECT_EQ(failureOf(TENON_BAD_ARGUMENT, [&] { measureWork(1, {.min_seconds = seconds}); }),
              "the minimum time must be finite and not negative");
}

TEST(Profiling, GivesEachStepItsTime) {
  FakeClock clock;
  auto module = clock.load(hookModule(3, 1));
  runtime::Context context(*module);
  HookCall call([&](int step, intptr_t, void *) {
    clock.now += step * millisecond; // the first measures zero for ever
    return false;
  });
  runtime::Profile result = runtime::profile(context, {&call.input, 1}, {}, clock.measuring());
  EXPECT_THAT(result.recording.steps,
              ElementsAre(0, DoubleNear(1e-3, 1e-12), DoubleNear(2e-3, 1e-12)));
  EXPECT_NEAR(result.unprofiled, 3e-3, 1e-12);
  EXPECT_NEAR(result.dispatch, 0, 1e-12);
  EXPECT_FALSE(result.scaled);
}

TEST(Profiling, CountsAnIdleThreadAsWaitingAndGivesItATrack) {
  FakeClock clock;
  auto module = clock.load(hookModule(1, 2), 2);
  runtime::Context context(*module);
  std::latch together(2);
  HookCall call([&](int, intptr_t, void *) {
    together.arrive_and_wait();
    return false;
  });
  runtime::Recording recording{.detailed = true, .steps = {0}};
  recording.spans.reserve(2);
  context.run({&call.input, 1}, {}, {}, recording);
  EXPECT_THAT(recording.spans, ElementsAre(testing::Field(&runtime::Recording::Span::track, 0),
                                           testing::Field(&runtime::Recording::Span::track, 1)));

  // A host whose second thread never turns up.
  auto alone = [](void *, int32_t, void (*task)(void *, int32_t), void *closure) {
    task(closure, 0);
  };
  runtime::Module lopsided(module->file, {.pool = std::make_shared<runtime::Pool>(2, alone),
                                          .clock = module->timers.clock});
  runtime::Context lopsidedContext(lopsided);
  call.function = [&](int, intptr_t, void *) {
    clock.now += second;
    return false;
  };
  runtime::Profile result =
      runtime::profile(lopsidedContext, {&call.input, 1}, {}, clock.measuring());
  EXPECT_THAT(result.recording.steps, ElementsAre(1));
  EXPECT_EQ(result.recording.waiting, 1);
}

using RealMeasuring = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, RealMeasuring, eachDevice, testing::PrintToStringParamName());

TEST_P(RealMeasuring, EndsForAModuleThatLaunchesNothing) {
  Context context(load(idleModule(GetParam())));
  EXPECT_GT(context.benchmark({}, {}, {.min_seconds = 0.01}).median, 0);
  EXPECT_THAT(context.profile({}, {}, {.min_seconds = 0.01}),
              AllOf(HasSubstr(R"("elided":["/Reshape"])"), HasSubstr(R"("spans":[])")));
}

TEST_P(RealMeasuring, KeepsToItsBoundsInsideATimer) {
  Module module = load(scaleModule(GetParam()), {.threads = 2});
  Context context(module);
  ScaleCall call;
  Timer outer = module.timer();
  TenonMeasureOptions options{.min_seconds = 1000, .max_repeats = 50};
  Measurement result = context.benchmark(call.inputs, call.outputs, options);
  EXPECT_LE(result.batch * result.samples.size(), 50u);
  EXPECT_THAT(context.profile(call.inputs, call.outputs, options),
              AllOf(HasSubstr(R"("nodes":["/third"])"),
                    HasSubstr(GetParam() == Device::Cpu ? "waiting for threads" : "download z")));
  EXPECT_TRUE(call.isRight());
  EXPECT_GT(outer.deviceSeconds(), 0);
}

} // namespace
} // namespace tenon::test
