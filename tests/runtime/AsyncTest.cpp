#include "tests/runtime/TestModules.h"

#include <deque>
#include <future>
#include <latch>
#include <thread>

namespace tenon::test {
namespace {

using namespace std::chrono_literals;

using AsyncRuns = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, AsyncRuns, eachDevice, testing::PrintToStringParamName());

/// A callback's `user`.
using Outcome = std::promise<std::pair<TenonStatus, std::string>>;

void keepOutcome(void *user, TenonStatus status, const char *message) {
  Outcome(std::move(*static_cast<Outcome *>(user))).set_value({status, message});
}

TEST_P(AsyncRuns, AreInFlightTogether) {
  Module module = load(scaleModule(GetParam()), {.threads = 2});
  std::deque<ScaleCall> calls;
  std::vector<Future> futures;
  for (int index = 0; index < 50; ++index) {
    ScaleCall &call = calls.emplace_back(16, index);
    futures.push_back(module.runAsync(call.inputs, call.outputs));
    call.inputs.clear();
  }
  futures.back().get();
  for (size_t index = 0; index < calls.size(); ++index)
    EXPECT_TRUE(futures[index].ready() && calls[index].isRight());
}

TEST_P(AsyncRuns, ReportErrorsThroughTheFutureAndTheCallback) {
  Module module = load(lookupModule(GetParam()));
  int64_t ids[] = {1, -1};
  float y[2];
  Outcome outcome;
  auto reported = outcome.get_future();
  Future outOfRange = module.runAsync(module.inputs()[0].view(ids), module.outputs()[0].view(y),
                                      keepOutcome, &outcome);
  Future wrongType = module.runAsync(module.inputs()[0].view(y), module.outputs()[0].view(y));
  EXPECT_THAT(failureOf(TENON_BAD_INPUT, [&] { outOfRange.get(); }), HasSubstr("/embed/Gather"));
  EXPECT_THAT(failureOf(TENON_BAD_INPUT, [&] { wrongType.get(); }), HasSubstr("must be int64"));
  EXPECT_THAT(reported.get(), testing::Pair(TENON_BAD_INPUT, HasSubstr("out of range")));
}

TEST_P(AsyncRuns, FinishAfterTheirFutureAndModuleAreDropped) {
  for (int round = 0; round < 5; ++round) {
    ScaleCall call;
    Outcome outcome;
    auto reported = outcome.get_future();
    load(scaleModule(GetParam()), {.threads = 2})
        .runAsync(call.inputs, call.outputs, keepOutcome, &outcome)
        .detach();
    EXPECT_THAT(reported.get(), testing::Pair(TENON_OK, ""));
    EXPECT_TRUE(call.isRight());
  }
  // The runtime's thread frees the module after the callback.
  while (!workerStates().empty())
    std::this_thread::sleep_for(1ms);
}

TEST(Async, ReturnsBeforeTheRunIsOver) {
  Module module = load(hookModule(1, 1));
  std::latch released(1);
  HookCall blocked([&](int, intptr_t, void *) {
    released.wait();
    return false;
  });
  Future first = module.runAsync(blocked.input, {}), second = module.runAsync(blocked.input, {});
  EXPECT_FALSE(first.ready());
  EXPECT_FALSE(second.waitFor(1ms));
  released.count_down();
  EXPECT_TRUE(second.waitFor(60s));
  EXPECT_TRUE(first.ready());
}

TEST(Async, StartsARunThatNobodyWaitsForAfterManyThatWere) {
  Module module = load(hookModule(1, 1));
  std::atomic<int> runs = 0;
  HookCall count([&](int, intptr_t, void *) { return ++runs == 0; });
  for (int round = 1; round <= 10; ++round) {
    for (int waited = 0; waited < 99; ++waited)
      module.runAsync(count.input, {}).get();
    Future ignored = module.runAsync(count.input, {});
    for (int attempt = 0; attempt < 60'000 && runs < 100 * round; ++attempt)
      std::this_thread::sleep_for(1ms);
    EXPECT_EQ(runs, 100 * round);
  }
}

TEST(Async, CopiesShapes) {
  Module module = load(scaleModule());
  for (int round = 0; round < 20; ++round) {
    ScaleCall call;
    Future future = module.runAsync(call.inputs, call.outputs);
    call.count = 99;
    EXPECT_NO_THROW(future.get());
  }
}

TEST(Async, RunsOneAtATimeWhoeverWaits) {
  Module module = load(hookModule(1, 1));
  int runs = 0;
  HookCall count([&](int, intptr_t, void *) { return ++runs == 0; });
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 4; ++thread)
      threads.emplace_back([&] {
        for (int round = 0; round < 500; ++round)
          module.runAsync(count.input, {}).get();
      });
  }
  EXPECT_EQ(runs, 2000);
}

TEST(Async, RefusesToWaitInsideACallback) {
  struct Chain {
    Module module = load(idleModule());
    std::optional<Future> next;
    std::string message;
  } chain;
  auto submitAndWait = [](void *user, TenonStatus, const char *) {
    auto &state = *static_cast<Chain *>(user);
    state.next = state.module.runAsync({}, {});
    state.message = failureOf(TENON_BAD_ARGUMENT, [&] { state.next->get(); });
  };
  chain.module.runAsync({}, {}, submitAndWait, &chain).get();
  EXPECT_THAT(chain.message, HasSubstr("callback cannot wait"));
  EXPECT_NO_THROW(chain.next->get());
}

} // namespace
} // namespace tenon::test
