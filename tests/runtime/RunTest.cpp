#include "tests/runtime/TestModules.h"

#include <cfenv>
#include <cstring>

namespace tenon::test {
namespace {

using Runs = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Runs, eachDevice, testing::PrintToStringParamName());

TEST_P(Runs, PickTheVariantByShape) {
  Module module = load(lookupModule(GetParam()), {.threads = 2});
  Context context(module);
  int64_t ids[] = {7, 0, 3, 1};
  for (size_t variant : {1, 0, 1}) {
    TenonTensor input = module.inputs(variant)[0].view(ids);
    std::vector<TenonTensor> outputs = context.describeOutputs(input);
    std::vector<float> y(outputs[0].shape[0]), expected{70, 0, 30, 10};
    outputs[0].data = y.data();
    context.run(input, outputs);
    expected.resize(variant ? 4 : 2);
    EXPECT_EQ(y, expected);
  }
}

TEST_P(Runs, NameTheNodeThatMeetsBadData) {
  Module module = load(lookupModule(GetParam()), {.threads = 2});
  Context context(module);
  int64_t ids[] = {1, TableSize};
  float y[2];
  auto run = [&] { context.run(module.inputs()[0].view(ids), module.outputs()[0].view(y)); };
  EXPECT_EQ(failureOf(TENON_BAD_INPUT, run), "node '/embed/Gather': an index is out of range");
  ids[1] = 2;
  run();
  EXPECT_THAT(y, ElementsAre(10, 20));
}

TEST_P(Runs, TakeAnyAlignment) {
  Context context(load(scaleModule(GetParam())));
  for (size_t offset = 1; offset < 4; ++offset) {
    ScaleCall call(16, static_cast<float>(offset));
    alignas(4) char input[68], output[68];
    call.inputs[0].data = std::memcpy(input + offset, call.x.data(), 64);
    call.outputs[0].data = output + offset;
    call.run(context);
    std::memcpy(call.y.data(), output + offset, 64);
    EXPECT_TRUE(call.isRight());
  }
}

TEST_P(Runs, MayWriteOverTheirInput) {
  Context context(load(scaleModule(GetParam())));
  ScaleCall call;
  call.y = call.x;
  call.inputs[0].data = call.y.data();
  call.run(context);
  EXPECT_TRUE(call.isRight());
}

TEST_P(Runs, TakeEmptyTensors) {
  Context context(load(scaleModule(GetParam(), 0)));
  ScaleCall call(0);
  ASSERT_EQ(call.inputs[0].data, nullptr);
  EXPECT_NO_THROW(call.run(context));
}

TEST_P(Runs, FeedABufferToAnotherModule) {
  Module doubler = load(scaleModule(GetParam())), tripler = load(scaleModule(GetParam(), 16, 4, 3));
  ScaleCall call;
  Buffer state = doubler.createBuffer(64);
  state.write(call.x.data(), 64);
  call.inputs[0] = call.outputs[0] = doubler.inputs()[0].view(state.get());
  Context first(doubler), second(tripler);
  call.run(first);
  call.run(second);
  state.read(call.y.data(), 64);
  EXPECT_EQ(call.y.front(), 1 * 4 * 9);
  EXPECT_EQ(call.z.front(), 16 * 4 * 3);

  EXPECT_EQ(failureOf(TENON_BAD_ARGUMENT, [&] { state.read(call.y.data(), 65); }),
            "cannot copy 65 bytes: the buffer has 64");
  Buffer small = doubler.createBuffer(8);
  call.inputs[0].buffer = small.get();
  EXPECT_EQ(failureOf(TENON_BAD_INPUT, [&] { call.run(first); }),
            "input 'x' needs 64 bytes, but its buffer has 8");
}

TEST(Run, ListsTheCompiledShapes) {
  Context context(load(lookupModule()));
  int64_t ids[3] = {}, shape[] = {1, 3};
  EXPECT_EQ(failureOf(TENON_BAD_INPUT,
                      [&] { context.describeOutputs(TenonTensor{ids, TENON_INT64, 2, shape}); }),
            "no variant has the input shapes 'ids' (1, 3); the module was compiled for:\n"
            "  'ids' (2,)\n"
            "  'ids' (4,)");
}

TEST(Run, SaysWhatIsWrongWithATensor) {
  Context context(load(scaleModule()));
  auto failureAfter = [&](TenonStatus status, auto spoil) {
    ScaleCall call;
    spoil(call);
    return failureOf(status, [&] { call.run(context); });
  };
  EXPECT_EQ(failureAfter(TENON_BAD_INPUT, [](ScaleCall &call) { call.count = 15; }),
            "input 'x' has shape (15,), but the module was compiled for (16,)");
  EXPECT_EQ(failureAfter(TENON_BAD_INPUT, [](ScaleCall &call) { call.outputs[1].rank = 0; }),
            "output 'z' must have shape (16,), but has ()");
  EXPECT_EQ(
      failureAfter(TENON_BAD_INPUT, [](ScaleCall &call) { call.inputs[0].type = TENON_FLOAT64; }),
      "input 'x' must be float32, but is float64");
  EXPECT_EQ(failureAfter(TENON_BAD_INPUT, [](ScaleCall &call) { call.outputs.pop_back(); }),
            "the module has 2 outputs ('y', 'z'), but got 1");
  EXPECT_EQ(
      failureAfter(TENON_BAD_INPUT, [](ScaleCall &call) { call.outputs[1].data = &call.y[15]; }),
      "outputs 'y' and 'z' overlap; give each its own memory");
  EXPECT_EQ(
      failureAfter(TENON_BAD_ARGUMENT, [](ScaleCall &call) { call.inputs[0].data = nullptr; }),
      "input 'x' has null data");
  EXPECT_EQ(
      failureAfter(TENON_BAD_ARGUMENT, [](ScaleCall &call) { call.inputs[0].shape = nullptr; }),
      "input 'x' has rank 1 and a null shape");
  EXPECT_EQ(tenon_run(nullptr, nullptr, 0, nullptr, 0), TENON_BAD_ARGUMENT);
  EXPECT_STREQ(tenon_last_error(), "'context' is null");
}

TEST(Run, RestoresTheCallersFloatingPointMode) {
  Context context(load(scaleModule()));
  ScaleCall call;
  call.x[0] = 1e-40f;
  std::fesetround(FE_UPWARD);
  call.run(context);
  volatile float denormal = 1e-40f, one = 1;
  EXPECT_GT(denormal * 2, 0);
  EXPECT_GT(one + 1e-20f, 1);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(call.y[0], 0);
}

TEST(Run, FaultsJustPastItsScratch) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Context context(load(hookModule(1, 1)));
  HookCall overrun([](int, intptr_t, void *scratch) {
    return static_cast<volatile char *>(scratch)[ScratchBytes];
  });
  EXPECT_DEATH(overrun.run(context), "");
}

} // namespace
} // namespace tenon::test
