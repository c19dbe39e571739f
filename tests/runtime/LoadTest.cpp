#include "runtime/Error.h"
#include "runtime/cpu/CpuFeatures.h"
#include "runtime/file/ModuleFile.h"
#include "runtime/file/ModuleFormat.h"
#include "tests/runtime/TestModules.h"

#include <fcntl.h>
#include <filesystem>
#include <fstream>

namespace tenon::test {
namespace {

using runtime::concat;
using runtime::replaceFile;

std::string loadFailure(const std::string &bytes, TenonStatus status = TENON_BAD_MODULE) {
  return failureOf(status, [&] { Module::fromMemory(bytes.data(), bytes.size()); });
}

bool scalesBy(const Module &module, float factor) {
  Context context(module);
  ScaleCall call;
  call.run(context);
  return call.isRight(factor);
}

std::string scaleBytes(float factor) { return bytesOf(scaleModule(Device::Cpu, 16, 4, factor)); }

/// Its code differs from scaleModule's: it has the same entry point under another name.
std::string renamedScaleBytes(float factor) {
  ModuleParts parts = scaleModule(Device::Cpu, 16, 4, factor);
  replace(parts.code, std::string_view("\0scale\0", 7), std::string_view("\0scbKe\0", 7));
  replace(parts.manifest, "\"scale\"", "\"scbKe\""); // these names have the same GNU hash
  return bytesOf(parts);
}

TEST(Load, TakesAPathADescriptorOrMemory) {
  std::string bytes = scaleBytes(2), path = temporaryPath("scale.so");
  replaceFile(path, bytes);
  EXPECT_TRUE(scalesBy(Module(path), 2));

  Module fromDescriptor =
      Module::fromDescriptor(runtime::Descriptor(open(path.c_str(), O_RDONLY)).get());
  Module fromMemory = Module::fromMemory(bytes.data(), bytes.size());
  std::ranges::fill(bytes, 0);
  std::filesystem::remove(path);
  EXPECT_TRUE(scalesBy(fromDescriptor, 2));
  EXPECT_TRUE(scalesBy(fromMemory, 2));
}

TEST(Load, DescribesTensorsAndVariants) {
  ModuleParts parts = lookupModule();
  Module module = load(parts);
  EXPECT_EQ(module.manifest(), parts.manifest);
  EXPECT_EQ(module.variantCount(), 2u);
  EXPECT_STREQ(module.inputs()[0].name, "ids");
  EXPECT_THAT(module.inputs(1)[0].shape(), ElementsAre(4));
  EXPECT_EQ(module.inputs(1)[0].bytes(), 32u);
  EXPECT_EQ(module.outputs()[0].tensor.type, TENON_FLOAT32);
  EXPECT_EQ(failureOf(TENON_BAD_ARGUMENT, [&] { module.inputs(2); }),
            "there is no variant 2: the module has 2");
}

TEST(Load, GivesTheNewModuleAtARebuiltPath) {
  std::string path = temporaryPath("rebuilt.so");
  replaceFile(path, scaleBytes(2));
  Module old(path);
  replaceFile(path, renamedScaleBytes(3));
  EXPECT_TRUE(scalesBy(Module(path), 3));
  EXPECT_TRUE(scalesBy(old, 2));
}

TEST(Load, GivesTheNewModuleInAnOverwrittenFile) {
  std::string path = temporaryPath("overwritten.so");
  replaceFile(path, scaleBytes(2));
  Module old(path);
  std::ofstream(path) << renamedScaleBytes(3);
  EXPECT_TRUE(scalesBy(Module(path), 3));
}

TEST(Load, IsNotMisledByAReusedDescriptor) {
  std::string first = temporaryPath("first.so"), second = temporaryPath("second.so");
  replaceFile(first, scaleBytes(2));
  replaceFile(second, renamedScaleBytes(3));
  Module kept(first);
  EXPECT_TRUE(scalesBy(Module(first), 2));
  EXPECT_TRUE(scalesBy(Module(second), 3));
}

TEST(Load, NamesWhatAFileIsInstead) {
  EXPECT_EQ(loadFailure(""), "the module is not a Tenon module: it is empty");
  EXPECT_THAT(loadFailure("\x08\x0a\x12pytorch"), HasSubstr("looks like an ONNX model"));
  EXPECT_THAT(loadFailure("version https://git-lfs.github.com/spec/v1"), HasSubstr("Git LFS"));
  EXPECT_THAT(loadFailure(scaleModule().code), HasSubstr("without Tenon's sections"));
  EXPECT_THAT(failureOf(TENON_BAD_MODULE, [] { Module(temporaryPath("")); }),
              HasSubstr("a folder"));
  EXPECT_THAT(failureOf(TENON_BAD_MODULE, [] { Module(temporaryPath("absent.so")); }),
              HasSubstr("absent.so: No such file or directory"));
}

TEST(Load, RefusesATruncatedFile) {
  std::string bytes = scaleBytes(2);
  for (size_t cut = 1; cut < bytes.size() - 4; cut += 61)
    EXPECT_THAT(loadFailure(bytes.substr(0, bytes.size() - cut)), HasSubstr("truncated")) << cut;
}

TEST(Load, RefusesOrIsUnharmedByAnyChangedByte) {
  std::string bytes = scaleBytes(2);
  std::set<std::string> messages;
  for (size_t index = 0; index < bytes.size(); index += index < 1024 ? 1 : 5) {
    bytes[index] ^= 0x14;
    try {
      EXPECT_TRUE(scalesBy(Module::fromMemory(bytes.data(), bytes.size()), 2)) << index;
    } catch (const RuntimeError &error) {
      messages.insert(error.what());
    }
    bytes[index] ^= 0x14;
  }
  for (const char *part : {"code", "manifest", "weights"})
    EXPECT_THAT(messages, testing::Contains(HasSubstr(concat("checksum of its ", part))));
}

TEST(Load, RefusesAnotherFormatVersion) {
  std::string bytes = scaleBytes(2);
  bytes[bytes.find("TNON") + offsetof(format::Header, version)] = 3;
  EXPECT_THAT(loadFailure(bytes, TENON_UNSUPPORTED),
              HasSubstr("has format version 3, but this runtime reads versions 1 to 2"));
}

TEST(Load, NamesTheFeaturesThatItLacksBeforeItReadsAnythingElse) {
  ModuleParts parts = lookupModule();
  replace(parts.manifest, "{", R"({"requires":["flight","teleportation"],)");
  replace(parts.manifest, R"("shape":[2)", R"("shape":["n")");
  EXPECT_EQ(
      loadFailure(bytesOf(parts), TENON_UNSUPPORTED),
      "the module needs features that this runtime lacks: flight, teleportation; update Tenon");
}

TEST(Load, RefusesAnInconsistentManifest) {
  auto failureAfter = [](std::string_view from, std::string_view to) {
    ModuleParts parts = lookupModule();
    replace(parts.manifest, from, to);
    return loadFailure(bytesOf(parts));
  };
  EXPECT_THAT(failureAfter("{", "["), HasSubstr("has an invalid manifest"));
  EXPECT_THAT(failureAfter("int64", "int63"), HasSubstr("the type 'int63' is unknown"));
  EXPECT_THAT(failureAfter("int64", "int32"), HasSubstr("its variants differ"));
  EXPECT_THAT(failureAfter("\"shape\":[2", "\"shape\":[-2"), HasSubstr("not a whole number"));
  EXPECT_THAT(failureAfter("\"entry\"", "\"weight_ranges\":[[256,292]],\"entry\""),
              HasSubstr("outside its memory"));
  EXPECT_THAT(failureAfter("\"format\":2", "\"format\":0"), HasSubstr("its format is 0"));
  EXPECT_THAT(failureAfter("lookup2", "lookup3"), HasSubstr("it has no function 'lookup3'"));
}

TEST(Load, ChecksLargeWeightsOnlyWhenAsked) {
  ModuleParts parts = scaleModule();
  parts.weights[8 << 20] = "the last weight";
  std::string bytes = bytesOf(parts);
  Module::fromMemory(bytes.data(), bytes.size()).checkWeights();
  replace(bytes, "the last weight", "the lost weight");
  Module damaged = Module::fromMemory(bytes.data(), bytes.size());
  EXPECT_THAT(failureOf(TENON_BAD_MODULE, [&] { damaged.checkWeights(); }),
              HasSubstr("the checksum of its weights is wrong"));
}

TEST(Load, MapsWeightsBeyondFourGigabytes) {
  constexpr uint64_t offset = (uint64_t(1) << 32) + 64;
  ModuleParts parts = scaleModule();
  parts.weights[offset] = "far";
  auto file = runtime::Descriptor::inMemory(); // the gap takes no memory
  writeModule(file.get(), parts);
  EXPECT_EQ(runtime::ModuleFile::fromDescriptor(file.get())->container.weights.substr(offset),
            "far");
  EXPECT_TRUE(scalesBy(Module::fromDescriptor(file.get()), 2));
}

TEST(Load, InspectsButDoesNotRunAnotherArchitecture) {
  ModuleParts parts = scaleModule();
  replace(parts.manifest, runtime::hostArch, "riscv64");
  EXPECT_THAT(loadFailure(bytesOf(parts), TENON_UNSUPPORTED), HasSubstr("compiled for riscv64"));
  Module module = load(parts, {.inspect_only = 1});
  EXPECT_STREQ(module.outputs()[1].name, "z");
  EXPECT_THAT(failureOf(TENON_BAD_ARGUMENT, [&] { Context{module}; }),
              HasSubstr("only for inspection"));
}

TEST(Load, NamesMissingCpuFeatures) {
  ModuleParts parts = scaleModule();
  replace(parts.manifest, "\"features\":[]",
          concat("\"features\":[\"", runtime::hostFeatures().front(), "\",\"avx1024\"]"));
  EXPECT_THAT(loadFailure(bytesOf(parts), TENON_UNSUPPORTED),
              HasSubstr("needs CPU features that this machine lacks: avx1024;"));
}

TEST(Load, PicksTheFirstLevelThatTheCpuHas) {
  ModuleParts parts = scaleModule();
  auto variant = [](const char *entry, const char *features) {
    return concat(R"({"entry":")", entry, R"(","features":[)", features, "]}");
  };
  parts.manifest = concat(R"({"format":2,"target":{"device":"cpu","arch":")", runtime::hostArch,
                          R"("},"variants":[)", variant("absent", R"("avx1024")"), ",",
                          variant("nothing", ""), ",", variant("absent", ""), "]}");
  Module module = load(parts);
  EXPECT_EQ(module.variantCount(), 1u);
  Context(module).run({}, {});
}

TEST(Load, RefusesOptionsThatItCannotHonour) {
  EXPECT_THAT(failureOf(TENON_BAD_ARGUMENT, [] { load(scaleModule(), {.threads = -1}); }),
              HasSubstr("threads must be from 1 to 1024, not -1"));
  EXPECT_THAT(failureOf(TENON_UNSUPPORTED, [] { load(scaleModule(), {.device = "gpu"}); }),
              HasSubstr("compile it with --target opencl"));

  std::string bytes = scaleBytes(2);
  struct {
    TenonLoadOptions known;
    int64_t later;
  } options{{sizeof options}, 1};
  TenonModule *module;
  auto attempt = [&] {
    return tenon_module_load_memory(bytes.data(), bytes.size(), &options.known, &module);
  };
  EXPECT_EQ(attempt(), TENON_UNSUPPORTED);
  EXPECT_EQ(module, nullptr);
  options.later = 0;
  EXPECT_EQ(attempt(), TENON_OK);
  tenon_module_free(module);
  options.known.size = 0;
  EXPECT_EQ(attempt(), TENON_BAD_ARGUMENT);
  EXPECT_THAT(tenon_last_error(), HasSubstr("set it to their sizeof"));
}

TEST(ModuleFile, IsTheSameEachTime) { EXPECT_EQ(bytesOf(lookupModule()), bytesOf(lookupModule())); }

TEST(ModuleFile, SurvivesGnuStrip) {
  std::string path = temporaryPath("stripped.so");
  replaceFile(path, scaleBytes(2));
  ASSERT_EQ(system(concat("strip ", path).c_str()), 0);
  EXPECT_LT(std::filesystem::file_size(path), scaleBytes(2).size() + format::weightAlignment);
  EXPECT_TRUE(scalesBy(Module(path), 2));
}

TEST(ModuleFile, ReportsAFullDisk) {
  runtime::Descriptor full(open("/dev/full", O_WRONLY));
  EXPECT_THAT([&] { writeModule(full.get(), scaleModule()); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("No space left on device")));
}

} // namespace
} // namespace tenon::test
