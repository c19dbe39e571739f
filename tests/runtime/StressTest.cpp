#include "runtime/system/Descriptor.h"
#include "tests/runtime/TestModules.h"

#include <filesystem>
#include <malloc.h>
#include <thread>

namespace tenon::test {
namespace {

/// What the process holds.
struct Footprint {
  static size_t entriesIn(const char *folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  static size_t moduleMappings() {
    std::string maps = runtime::readFile("/proc/self/maps");
    size_t count = 0;
    for (size_t at = 0; (at = maps.find("tenon-", at + 1)) != maps.npos;)
      ++count;
    return count;
  }

  /// The allocator keeps some freed blocks, which it counts as in use.
  void expectNoGrowth() const {
    Footprint now;
    EXPECT_LE(now.heap, heap + (32 << 10));
#ifndef SANITIZED // a sanitizer holds on to what is freed
    EXPECT_LE(now.pages, pages + 256);
#endif
    EXPECT_LE(now.descriptors, descriptors);
    EXPECT_LE(now.mappings, mappings);
    EXPECT_LE(now.threads, threads + 1); // a joined thread is listed for a moment more
  }

  size_t descriptors = entriesIn("/proc/self/fd");
  size_t threads = entriesIn("/proc/self/task");
  size_t mappings = moduleMappings();
  size_t pages = std::stoul(runtime::readFile("/proc/self/statm")); ///< mapped, of any kind
#if __GLIBC_PREREQ(2, 33)
  size_t heap = mallinfo2().uordblks;
#else
  size_t heap = mallinfo().uordblks;
#endif
};

using Stress = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Stress, eachDevice, testing::PrintToStringParamName());

TEST_P(Stress, EightThreadsShareModules) {
  constexpr int count = 256;
  Pool pool(3);
  Module modules[] = {load(scaleModule(GetParam(), count, 8, 2), {.pool = pool.get()}),
                      load(scaleModule(GetParam(), count, 5, 3), {.pool = pool.get()})};
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread)
    threads.emplace_back([&, thread] {
      Context contexts[] = {Context(modules[0]), Context(modules[1])};
      for (int round = 0; round < 200; ++round) {
        ScaleCall call(count, static_cast<float>(1000 * thread + round));
        int which = round % 2;
        if (round % 5 == 0)
          modules[which].runAsync(call.inputs, call.outputs).get();
        else
          call.run(contexts[which]);
        ASSERT_TRUE(call.isRight(which ? 3 : 2));
      }
    });
}

TEST(Growth, NoneInAMillionRuns) {
  Context context(load(scaleModule(Device::Cpu, 16, 1)));
  ScaleCall call;
  Footprint before;
  for (int run = 0; run < 1'000'000; ++run)
    call.run(context);
  EXPECT_TRUE(call.isRight());
  before.expectNoGrowth();
}

TEST(Growth, NoneInAThousandLoads) {
  std::string path = temporaryPath("cycled.so");
  runtime::replaceFile(path, bytesOf(scaleModule()));
  auto cycle = [&] {
    Module module(path, {.threads = 2}), again(path);
    Context context(again);
    Timer timer = module.timer();
    ScaleCall first, second;
    first.run(context);
    module.runAsync(second.inputs, second.outputs).get();
    return first.isRight() && second.isRight();
  };
  for (int round = 0; round < 20; ++round)
    cycle();
  Footprint before;
  for (int round = 0; round < 1000; ++round)
    ASSERT_TRUE(cycle());
  before.expectNoGrowth();
}

TEST(Growth, NoneInTimedOpenClRuns) {
  Module module = load(scaleModule(Device::OpenCl));
  Context context(module);
  ScaleCall call;
  Timer timer = module.timer();
  for (int run = 0; run < 200; ++run)
    call.run(context);
  Footprint before;
  for (int run = 0; run < 2000; ++run)
    call.run(context);
  before.expectNoGrowth();
}

} // namespace
} // namespace tenon::test
