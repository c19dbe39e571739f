// Modules whose sizes are open or come from data, through the C++ header.
#include "tests/runtime/TestModules.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>
#include <thread>

namespace tenon::test {
namespace {

using testing::Not;

template <typename Element>
std::vector<Element> valuesOf(const TenonTensor &tensor) {
  const Element *first = elementsOf<Element>(tensor);
  return {first, first + elementCount(tensor)};
}

template <typename Element>
std::vector<Element> numbersBelow(int64_t end) {
  std::vector<Element> numbers(end);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// The input of a run of reverseModule.
struct Reversal {
  explicit Reversal(int64_t count) : shape{count}, x(numbersBelow<float>(count)) {}
  TenonTensor input() const { return makeTensor(x.data(), shape); }
  bool isAnsweredBy(const TenonTensor &y) const {
    return valuesOf<float>(y) == std::vector(x.rbegin(), x.rend());
  }

  int64_t shape[1];
  std::vector<float> x;
};

TenonTensor scalar(const int64_t &value) { return {const_cast<int64_t *>(&value), TENON_INT64}; }

TEST(OpenSizes, AreDescribed) {
  Module module = load(reverseModule());
  EXPECT_THAT(module.inputs()[0].shape(), ElementsAre(-1));
  EXPECT_EQ(module.inputs()[0].bytes(), 0);
  TenonDimension length = module.outputDimension(0, 0);
  EXPECT_STREQ(length.name, "n");
  EXPECT_THAT((std::array{length.min, length.max, length.typical}),
              ElementsAre(0, LongestReversed, 8));
  EXPECT_EQ(failureOf(TENON_BAD_ARGUMENT, [&] { module.inputDimension(0, 1); }),
            "there is no axis 1: 'x' has 1");

  Module counter = load(countModule());
  EXPECT_EQ(counter.outputDimension(0, 0).max, INT64_MAX);
  EXPECT_EQ(counter.outputDimension(1, 0).name, nullptr);
}

TEST(OpenSizes, GiveTheOutputsShapesWithoutData) {
  int64_t shape[] = {77};
  Context reverser(load(reverseModule())), counter(load(countModule()));
  EXPECT_EQ(reverser.describeOutputs(makeTensor<float>(nullptr, shape))[0].shape[0], 77);
  std::vector<TenonTensor> outputs = counter.describeOutputs(TenonTensor{nullptr, TENON_INT64});
  EXPECT_EQ(outputs[0].shape[0], -1);
  EXPECT_EQ(outputs[1].shape[0], 2);
}

TEST(OpenSizes, RunInAnyOrder) {
  for (int threads : {1, 3}) {
    Context context(load(reverseModule(), {.threads = threads}));
    for (int64_t count : {5, 0, 1, 70000, 3, 70001}) {
      Reversal call(count);
      EXPECT_TRUE(call.isAnsweredBy(context.run(call.input())[0])) << count;
      context.run(call.input(), call.input());
      EXPECT_TRUE(std::ranges::is_sorted(call.x, std::greater())) << count;
    }
  }
}

TEST(OpenSizes, ServeManyThreadsAtOnce) {
  Module module = load(reverseModule(), {.threads = 2});
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread)
    threads.emplace_back([&, thread] {
      Context context(module);
      for (int run = 0; run < 20; ++run) {
        Reversal call((thread * 131 + run * 37) % 500);
        EXPECT_TRUE(call.isAnsweredBy(context.run(call.input())[0]));
      }
    });
}

TEST(OpenSizes, TakeTheLastRunsOutputAsInput) {
  Context context(load(reverseModule()));
  Reversal call(100);
  const std::vector<TenonTensor> &outputs = context.run(call.input());
  EXPECT_EQ(valuesOf<float>(context.run(outputs)[0]), call.x);
  EXPECT_TRUE(call.isAnsweredBy(context.run(outputs)[0]));
}

TEST(OpenSizes, AreChecked) {
  Context context(load(reverseModule()));
  auto failureWith = [&](std::vector<int64_t> shape) {
    float x = 0;
    return failureOf(TENON_BAD_INPUT, [&] { context.run(makeTensor(&x, shape)); });
  };
  EXPECT_EQ(failureWith({100001}), "input '{x}' has n = 100001, but it must be from 0 to 100000");
  EXPECT_EQ(failureWith({1, 1}),
            "input 'x' has shape (1, 1), but the module was compiled for (n,)");
  EXPECT_THAT(failureWith({-1}), HasSubstr("has shape (-1,)"));
  EXPECT_THAT(failureWith({INT64_MAX}), HasSubstr("input 'x' is too large for any memory"));

  Reversal call(4), shorter(3), tooLong(LongestReversed + 1);
  EXPECT_EQ(failureOf(TENON_BAD_INPUT, [&] { context.run(call.input(), shorter.input()); }),
            "output 'y' must have shape (4,), but has (3,)");
  EXPECT_THAT(failureOf(TENON_BAD_INPUT, [&] { context.describeOutputs(tooLong.input()); }),
              HasSubstr("n = 100001"));
  EXPECT_TRUE(call.isAnsweredBy(context.run(call.input())[0]));
}

TEST(SizesFromData, KeepWhatALoopHasWrittenAsMemoryGrows) {
  Context context(load(countModule()));
  for (int64_t end : {3, 0, 50000, 1})
    EXPECT_EQ(valuesOf<int64_t>(context.run(scalar(end))[0]), numbersBelow<int64_t>(end));
}

TEST(SizesFromData, MayGoToTheCallersMemory) {
  Context context(load(countModule()));
  int64_t numbers[3], seed[2], three[] = {3}, two[] = {2};
  auto run = [&](int64_t end) {
    context.run(scalar(end), {makeTensor(numbers, three), makeTensor(seed, two)});
  };
  run(3);
  EXPECT_THAT(numbers, ElementsAre(0, 1, 2));
  EXPECT_EQ(failureOf(TENON_BAD_INPUT, [&] { run(4); }),
            "output 'numbers' must have shape (4,), but has (3,)");
}

TEST(SizesFromData, AreRefusedIfTheyDoNotFit) {
  Context context(load(countModule()));
  EXPECT_THAT(failureOf(TENON_BAD_INPUT, [&] { context.run(scalar(10'000'000'000'000)); }),
              HasSubstr("with output 'numbers', the run needs 80.0 TB more memory"));
  EXPECT_THAT(failureOf(TENON_BAD_INPUT, [&] { context.run(scalar(INT64_MAX)); }),
              HasSubstr("output 'numbers' is too large for any memory"));
}

TEST(SizesFromData, ComeFromAsynchronousRuns) {
  Module module = load(countModule());
  const int64_t end = 4;
  Future future = module.runAsync(scalar(end));
  EXPECT_EQ(valuesOf<int64_t>(future.outputs()[0]), numbersBelow<int64_t>(end));

  std::vector<int64_t> received;
  auto receive = [](void *user, TenonStatus, const char *, const TenonTensor *outputs, size_t) {
    *static_cast<std::vector<int64_t> *>(user) = valuesOf<int64_t>(outputs[0]);
  };
  TenonTensor input = scalar(end);
  ASSERT_EQ(tenon_run_async_allocating(module.get(), &input, 1, receive, &received, nullptr),
            TENON_OK);
  module.runAsync(input).get();
  EXPECT_EQ(received, numbersBelow<int64_t>(end));
}

TEST(Cancelling, EndsOnlyTheRunInProgress) {
  Context context(load(countModule()));
  std::atomic<bool> over = false;
  std::jthread canceller([&] {
    for (; !over; std::this_thread::yield())
      context.cancel();
  });
  EXPECT_EQ(failureOf(TENON_STOPPED, [&] { context.run(scalar(-1)); }), "the run was cancelled");
  over = true;
  canceller.join();
  context.cancel();
  EXPECT_EQ(context.run(scalar(2))[0].shape[0], 2);
}

TEST(Cancelling, EndsAJobWhetherOrNotItHasBegun) {
  Module module = load(countModule());
  const int64_t never = -1, none = 0;
  Future endless = module.runAsync(scalar(never)), queued = module.runAsync(scalar(none)),
         last = module.runAsync(scalar(none));
  EXPECT_FALSE(endless.waitFor(std::chrono::milliseconds(5)));
  queued.cancel();
  endless.cancel();
  for (const Future *future : {&endless, &queued})
    EXPECT_EQ(failureOf(TENON_STOPPED, [&] { future->get(); }), "the run was cancelled");
  last.get();
}

TEST(Cancelling, EndsTheBenchmarkOfAnEndlessRun) {
  Context context(load(countModule()));
  int questions = 0;
  TenonMeasureOptions options{
      .stop = [](void *count) -> int32_t { return (*static_cast<int *>(count))++; },
      .user = &questions};
  EXPECT_EQ(failureOf(TENON_STOPPED, [&] { context.benchmark(scalar(-1), {}, options); }),
            "the run was cancelled");
}

std::vector<int64_t> nextSeed(Context &context) {
  return valuesOf<int64_t>(context.run(scalar(0))[1]);
}

TEST(Seeds, DifferBetweenRunsModulesAndProcesses) {
  Context first(load(countModule())), second(load(countModule()));
  std::vector<int64_t> seed = nextSeed(first);
  EXPECT_NE(seed, nextSeed(first));
  EXPECT_NE(seed, nextSeed(second));
  EXPECT_TRUE(succeedsInChild([&] { return nextSeed(first)[0] != seed[0]; }));
}

TEST(Seeds, CanBeFixed) {
  uint64_t seed = 7;
  Context context(load(countModule(), {.seed = &seed}));
  EXPECT_THAT(nextSeed(context), ElementsAre(7, 0));
  EXPECT_THAT(nextSeed(context), ElementsAre(7, 1));
  context.seed(9);
  EXPECT_THAT(nextSeed(context), ElementsAre(9, 0));
  EXPECT_THAT(nextSeed(context), ElementsAre(9, 1));
}

TEST(Profiles, CountLaunchesAndGiveWorkOnlyForTheTypicalSize) {
  TenonMeasureOptions brief{.min_seconds = 1e-4};
  Context reverser(load(reverseModule())), counter(load(countModule()));
  EXPECT_THAT(reverser.profile(Reversal(8).input(), {}, brief), HasSubstr("flops"));
  EXPECT_THAT(reverser.profile(Reversal(9).input(), {}, brief), Not(HasSubstr("flops")));
  EXPECT_THAT(counter.profile(scalar(5), {}, brief), HasSubstr(R"("calls":5,)"));
  EXPECT_THAT(counter.profile(scalar(0), {}, brief), HasSubstr(R"("calls":0,)"));
}

} // namespace
} // namespace tenon::test
