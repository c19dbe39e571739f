#include "runtime/opencl/Discovery.h"
#include "runtime/opencl/Segments.h"
#include "runtime/system/Descriptor.h"
#include "tests/runtime/TestModules.h"

#include <filesystem>

namespace tenon::test {
namespace {

namespace opencl = runtime::opencl;

class OpenCl : public testing::Test {
protected:
  OpenCl() { spy = {}; }
  ~OpenCl() override { spy = {}; }

  static bool works(const ModuleParts &parts, int count = 16) {
    Context context(load(parts));
    ScaleCall call(count);
    call.run(context);
    return call.isRight();
  }

  /// The loader reads its environment once, so these need a process of their own.
  static void expectFailureInNewProcess(void (*prepare)(), const ModuleParts &parts,
                                        const char *message) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT(
        {
          prepare();
          std::cerr << failureOf(TENON_UNSUPPORTED, [&] { load(parts); });
          _exit(0);
        },
        testing::ExitedWithCode(0), message);
  }

  OpenClSpy &spy = openClSpy();
  ModuleParts parts = scaleModule(Device::OpenCl);
};

TEST_F(OpenCl, TellsNoLoaderNoPlatformAndNoDeviceApart) {
  expectFailureInNewProcess([] { setenv("TENON_OPENCL_LIBRARY", "libabsent.so", 1); }, parts,
                            "there is no OpenCL loader .libabsent.so");
  expectFailureInNewProcess([] { setenv("OCL_ICD_VENDORS", "/proc/self/fdinfo", 1); }, parts,
                            "there is no OpenCL platform");
  spy.hideDevices = 1;
  EXPECT_THAT(failureOf(TENON_UNSUPPORTED, [&] { load(parts); }),
              HasSubstr("there is no OpenCL device: none is offered by '"));
  EXPECT_THAT(devices(), HasSubstr(R"("opencl":[],"opencl_error":"there is no OpenCL device)"));
}

TEST_F(OpenCl, ChoosesADeviceByTypeIndexOrName) {
  std::vector<opencl::DeviceInfo> list = {{.name = "pthread", .platform = "PoCL", .type = "cpu"},
                                          {.name = "Arc A770", .platform = "Intel", .type = "gpu"},
                                          {.name = "RTX 4090", .platform = "CUDA", .type = "gpu"}};
  auto choose = [&](const char *wanted, const char *preferred = "") {
    return opencl::chooseDevice(list, wanted, {preferred}).name;
  };
  EXPECT_EQ(choose(""), "Arc A770");
  EXPECT_EQ(choose("", "cpu"), "pthread");
  EXPECT_EQ(choose("GPU", "cpu"), "Arc A770");
  EXPECT_EQ(choose("2"), "RTX 4090");
  EXPECT_EQ(choose("4090"), "RTX 4090");
  EXPECT_EQ(choose("pocl"), "pthread");
  list.push_back({.name = "gfx1030", .board = "AMD Radeon RX 6800 XT", .type = "gpu"});
  EXPECT_EQ(choose("radeon"), "gfx1030");
  EXPECT_THAT(failureOf(TENON_UNSUPPORTED, [&] { choose("mali"); }),
              AllOf(HasSubstr("no OpenCL device matches 'mali'"), HasSubstr("2: RTX 4090 (gpu")));
}

TEST_F(OpenCl, PrefersTheModulesOwnDeviceAndThenTheLargestGpu) {
  std::vector<opencl::DeviceInfo> list = {
      {.name = "pthread", .type = "cpu", .computeUnits = 64, .megahertz = 3000},
      {.name = "Iris",
       .type = "gpu",
       .computeUnits = 96,
       .megahertz = 1400,
       .sharesHostMemory = true},
      {.name = "Vega",
       .version = "OpenCL 1.1 Mesa",
       .type = "gpu",
       .computeUnits = 64,
       .megahertz = 1600},
      {.name = "RTX 3060 Ti", .type = "gpu", .computeUnits = 38, .megahertz = 1600},
      {.name = "RTX 3060", .type = "gpu", .computeUnits = 28, .megahertz = 1800}};
  EXPECT_EQ(opencl::chooseDevice(list, "").name, "RTX 3060 Ti");
  EXPECT_EQ(opencl::chooseDevice(list, "", {"gpu", "RTX 3060"}).name, "RTX 3060");
  EXPECT_EQ(opencl::chooseDevice(list, "", {"gpu", "pthread"}).name, "pthread");
  EXPECT_EQ(opencl::chooseDevice(list, "", {"gpu", "Mali"}).name, "RTX 3060 Ti");
  EXPECT_EQ(opencl::chooseDevice(list, "iris", {"gpu", "RTX 3060"}).name, "Iris");
}

TEST_F(OpenCl, FindsTheDevicesBesideABrokenPlatform) {
  spy.brokenPlatform = 1;
  EXPECT_TRUE(works(parts));
  EXPECT_THAT(devices(), HasSubstr(R"("opencl_error":null,"opencl_faults":["a platform with no )"
                                   "name: OpenCL cannot list its devices"));
  spy.hideDevices = 1;
  EXPECT_THAT(failureOf(TENON_UNSUPPORTED, [&] { load(parts); }),
              AllOf(HasSubstr("there is no OpenCL device"), HasSubstr("cannot list its devices")));
}

TEST_F(OpenCl, RefusesAModuleForACpuOnAGpuBeforeBuildingIt) {
  replace(parts.manifest, R"("device":)", R"("prefers":"cpu","device":)");
  spy.claimGpu = 1;
  EXPECT_THAT(failureOf(TENON_UNSUPPORTED, [&] { load(parts); }),
              AllOf(HasSubstr("compiled for a CPU device"), HasSubstr("--target opencl:gpu")));
  EXPECT_EQ(spy.sourceBuilds, 0);
}

TEST_F(OpenCl, AsksForExactDivisionOnlyWhereItIsOffered) {
  load(parts);
  EXPECT_THAT(spy.buildOptions, HasSubstr("-cl-fp32-correctly-rounded-divide-sqrt"));
  spy.inexactDivision = 1;
  load(parts);
  EXPECT_STREQ(spy.buildOptions, "-cl-std=CL1.2 -cl-denorms-are-zero");
}

TEST_F(OpenCl, SetsArgumentsOnceAndReplaysTheLaunches) {
  if (!opencl::chooseDevice(opencl::findDevices(), "").offers("cl_khr_command_buffer"))
    GTEST_SKIP() << "the driver has no command buffers";
  for (long refuses : {0, 1}) {
    spy = {.refuseRecording = refuses};
    Context context(load(parts));
    for (float first : {1, 2, 3, 4}) {
      ScaleCall call(16, first);
      call.run(context);
      EXPECT_TRUE(call.isRight());
    }
    EXPECT_EQ(spy.argumentsSet, 3 * 6);
    EXPECT_EQ(spy.launches, refuses ? 4 * 3 : 3);
  }
}

TEST_F(OpenCl, ReplaysNothingForBuffersThatAreGone) {
  Module module = load(parts);
  Context context(module);
  for (float first : {1, 2, 3, 4}) {
    ScaleCall call(16, first);
    Buffer input = module.createBuffer(64);
    input.write(call.x.data(), 64);
    for (int run = 0; run < 3; ++run)
      context.run(module.inputs()[0].view(input.get()), call.outputs);
    EXPECT_TRUE(call.isRight());
  }
}

TEST_F(OpenCl, MapsLargeTensorsIfThatIsFaster) {
  constexpr int count = 1 << 17;
  for (bool isFaster : {false, true}) {
    (isFaster ? spy.slowCopies : spy.slowMaps) = 30'000;
    Context context(load(scaleModule(Device::OpenCl, count)));
    ScaleCall(count).run(context);
    spy = {};
    ScaleCall call(count, 5);
    call.run(context);
    EXPECT_TRUE(call.isRight());
    EXPECT_EQ(spy.bytesMapped, isFaster ? 3 * 4 * count : 0);
    EXPECT_EQ(spy.bytesWritten + spy.bytesRead, isFaster ? 0 : 3 * 4 * count);
  }
}

TEST_F(OpenCl, ShowsTheLogOfAFailedBuild) {
  replace(parts.openCl, "get_global_id(0)", "undeclared_name");
  EXPECT_THAT(failureOf(TENON_DEVICE_ERROR, [&] { load(parts); }),
              AllOf(HasSubstr("cannot build the module's kernels"), HasSubstr("undeclared_name")));
}

TEST_F(OpenCl, RefusesAModuleWithoutItsHostProgram) {
  replace(parts.manifest, R"("format":1)", R"("format":2)");
  EXPECT_THAT(failureOf(TENON_BAD_MODULE, [&] { load(parts); }),
              HasSubstr("it has no host program for "));
}

TEST_F(OpenCl, RefusesAListedArgumentOutsideItsMemory) {
  replace(parts.manifest, R"("offset":0,"space":"weights")", R"("offset":4,"space":"weights")");
  EXPECT_THAT(failureOf(TENON_BAD_MODULE, [&] { load(parts); }), HasSubstr("outside its memory"));
}

TEST_F(OpenCl, NamesAnExceededLimit) {
  ModuleParts wide = parts;
  replace(wide.manifest, R"("local":[1])", R"("local":[16])");
  expectFailureInNewProcess([] { setenv("POCL_MAX_WORK_GROUP_SIZE", "8", 1); }, wide,
                            "'reverse' needs 16 work-items in a work-group, but .* allows 8");
  EXPECT_TRUE(works(wide));

  replace(parts.manifest, R"("device":)", R"("extensions":["cl_khr_fp128"],"device":)");
  EXPECT_THAT(failureOf(TENON_UNSUPPORTED, [&] { load(parts); }),
              HasSubstr("needs the OpenCL extension cl_khr_fp128"));

  spy.maxBufferBytes = 32;
  EXPECT_THAT(failureOf(TENON_UNSUPPORTED, [] { works(scaleModule(Device::OpenCl)); }),
              AllOf(HasSubstr("needs a buffer of 64 bytes"), HasSubstr("allows at most 32")));
}

TEST_F(OpenCl, SpreadsWeightsOverBuffersThatTheDeviceAllows) {
  parts.weights[4096 + 64] = parts.weights[0];
  replace(parts.manifest, R"("offset":0,"space":"weights")", R"("offset":4160,"space":"weights")");
  spy.maxBufferBytes = 1024;
  EXPECT_TRUE(works(parts));
  EXPECT_EQ(spy.buffersFromHost, 2);
}

TEST_F(OpenCl, NeverCutsThroughRangesThatOverlap) {
  using Range = runtime::ByteRange;
  auto segments =
      opencl::cutIntoSegments({{900, 1500}, {0, 300}, {600, 1000}, {70, 70}, {1500, 1510}}, 1000);
  EXPECT_THAT(segments, ElementsAre(Range{0, 300}, Range{512, 1510}));
  EXPECT_EQ(opencl::findSegment(segments, 0), 0u);
  EXPECT_EQ(opencl::findSegment(segments, 600), 1u);
  EXPECT_EQ(opencl::findSegment(segments, 300), segments.size());
  EXPECT_EQ(opencl::findSegment(segments, 1510), segments.size());
}

TEST_F(OpenCl, MovesOnlyWhatTheHostGivesOrWants) {
  Module module = load(parts);
  Context first(module), second(module);
  ScaleCall call;
  call.run(first);
  call.run(second);
  EXPECT_EQ(spy.buffersFromHost, 1);
  EXPECT_EQ(spy.bytesWritten, 2 * 64);
  EXPECT_EQ(spy.bytesRead, 2 * 128);

  Buffer kept = module.createBuffer(64);
  TenonTensor onDevice = module.inputs()[0].view(kept.get());
  first.run(call.inputs, {onDevice, call.outputs[1]});
  first.run(onDevice, call.outputs);
  EXPECT_EQ(call.y[0], 16);
  EXPECT_EQ(spy.bytesWritten, 3 * 64);
  EXPECT_EQ(spy.bytesRead, 3 * 128 + 64);

  Context onCpu(load(scaleModule()));
  EXPECT_THAT(failureOf(TENON_BAD_INPUT, [&] { onCpu.run(onDevice, call.outputs); }),
              HasSubstr("input 'x' is on another device"));
}

TEST_F(OpenCl, HoldsEventsOnlyDuringATimedRun) {
  Module module = load(parts);
  Context context(module);
  ScaleCall call;
  call.run(context);
  EXPECT_EQ(spy.eventsMade, 0);
  {
    Timer abandoned = module.timer();
    call.run(context);
    EXPECT_EQ(spy.eventsMade, 6);
    EXPECT_EQ(spy.liveEvents, 0);
  }
  call.run(context);
  EXPECT_EQ(spy.eventsMade, 6);
}

TEST_F(OpenCl, TimesOnTheSameQueueAndTakesDurationsOfZero) {
  Module module = load(parts);
  Context context(module);
  ScaleCall call;
  call.run(context);
  spy.queuesMade = 0;
  spy.stopClock = 1;
  Timer timer = module.timer();
  call.run(context);
  timer.stop();
  EXPECT_TRUE(call.isRight());
  EXPECT_EQ(spy.queuesMade, 0);
  EXPECT_EQ(timer.deviceSeconds(), 0);
  EXPECT_GT(timer.seconds(), 0);
}

TEST_F(OpenCl, ReleasesAllThatALoadOrAFailedLoadMade) {
  {
    Module module = load(parts);
    Buffer buffer = module.createBuffer(64);
    ScaleCall call;
    module.runAsync(call.inputs, call.outputs).get();
    EXPECT_GE(spy.liveObjects, 5);
  }
  EXPECT_EQ(spy.liveObjects, 0);
  replace(parts.openCl, "void reverse", "void renamed");
  EXPECT_THAT(failureOf(TENON_DEVICE_ERROR, [&] { load(parts); }), HasSubstr("no such kernel"));
  EXPECT_EQ(spy.liveObjects, 0);
}

TEST_F(OpenCl, ReleasesNothingWhileTheProcessExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        Context context(load(parts));
        ScaleCall().run(context);
        spy.forbidRelease = 1;
        std::exit(0);
      },
      testing::ExitedWithCode(0), "");
}

TEST_F(OpenCl, CachesProgramsAndRebuildsADamagedEntry) {
  std::filesystem::path folder = temporaryPath("cache");
  setenv("TENON_CACHE_DIR", folder.c_str(), 1);
  EXPECT_TRUE(works(parts) && works(parts));
  EXPECT_EQ(spy.sourceBuilds, 1);

  std::string path = std::filesystem::directory_iterator(folder / "opencl")->path();
  std::string entry = runtime::readFile(path);
  entry[entry.size() / 2] ^= 1;
  runtime::replaceFile(path, entry);
  EXPECT_TRUE(works(parts) && works(parts));
  EXPECT_EQ(spy.sourceBuilds, 2);

  spy.otherDriver = 1;
  EXPECT_TRUE(works(parts));
  EXPECT_EQ(spy.sourceBuilds, 3);
  parts.openCl += "\n";
  EXPECT_TRUE(works(parts));
  EXPECT_EQ(spy.sourceBuilds, 4);
  EXPECT_EQ(spy.liveObjects, 0);

  setenv("TENON_CACHE_DIR", path.c_str(), 1); // not a folder
  EXPECT_TRUE(works(parts));
  setenv("TENON_CACHE_DIR", "", 1);
}

TEST_F(OpenCl, IsRefusedRatherThanHangingAfterAFork) {
  std::optional<Context> context(load(parts));
  ScaleCall call;
  call.run(*context);
  EXPECT_TRUE(succeedsInChild([&] {
    std::string message = failureOf(TENON_UNSUPPORTED, [&] { call.run(*context); });
    context.reset();
    return message.starts_with("OpenCL cannot be used after a fork");
  }));
}

} // namespace
} // namespace tenon::test
