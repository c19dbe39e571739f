#include "compiler/Targets.h"

#include "compiler/codegen/Architecture.h"
#include "compiler/codegen/ObjectCode.h"
#include "compiler/opencl/Devices.h"
#include "ir/target/Dots.h"
#include "runtime/CpuFeatureNames.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <sys/auxv.h>
#include <unistd.h>

namespace tenon {
namespace {

/// An instruction set that can share a module with others of its architecture.
struct Level {
  llvm::StringLiteral name, arch;
  std::string_view dotFeatures[2]; ///< what follows the "+" of its name, in LLVM's words
};

/// Of two that a CPU has, the later is the faster.
constexpr Level levels[] = {
    {"x86-64-v2", "x86_64"},
    {"x86-64-v3", "x86_64"},
    {"x86-64-v3+vnni", "x86_64", {"avxvnni"}},
    {"x86-64-v4", "x86_64"},
    {"x86-64-v4+vnni", "x86_64", {"avx512vnni"}},
    {"aarch64", "aarch64"},
    {"aarch64+dotprod", "aarch64", {"dotprod"}},
    {"aarch64+i8mm", "aarch64", {"dotprod", "i8mm"}},
};

constexpr llvm::StringLiteral optionalAlgorithms[] = {"strassen", "winograd"};
constexpr int64_t mostThreads = 1024;

bool has(const Target &target, StringRef feature) {
  return llvm::is_contained(target.features, feature);
}

/// The end of `levels` if there is none of that name.
const Level *levelNamed(StringRef name) {
  return llvm::find_if(levels, [&](const Level &level) { return level.name == name; });
}

std::string namesOfLevels(StringRef arch) {
  auto own =
      llvm::make_filter_range(levels, [&](const Level &level) { return level.arch == arch; });
  return llvm::join(llvm::map_to_vector(own, [](const Level &level) { return level.name; }), ", ");
}

/// The features of an x86 level that the runtime can check.
std::vector<std::string> featuresOfLevel(StringRef level) {
  SmallVector<StringRef> listed;
  llvm::X86::getFeaturesForCPU(level, listed);
  llvm::StringMap<bool> all;
  for (StringRef feature : listed) {
    all[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, true, all);
  }
  std::vector<std::string> features;
  for (const runtime::X86Feature &feature : runtime::x86Features)
    if (all.lookup(feature.name))
      features.emplace_back(feature.name);
  return features;
}

/// Kernels use nothing beyond the levels, so "native" is those of their features that the host has.
Expected<Target> hostTarget() {
  Target target{.arch = llvm::Triple(llvm::sys::getProcessTriple()).getArchName().str(),
                .cpu = llvm::sys::getHostCPUName().str()};
  if (target.arch == "x86_64") {
    llvm::StringMap<bool> detected = llvm::sys::getHostCPUFeatures();
    target.features = featuresOfLevel("x86-64-v4");
    target.features.emplace_back(detected.lookup("avx512vnni") ? "avx512vnni" : "avxvnni");
    std::erase_if(target.features, [&](const std::string &name) { return !detected.lookup(name); });
    if (!has(target, "sse4.1"))
      return badInput("this CPU lacks SSE4.1, which Tenon's code needs");
  } else if (target.arch == "aarch64") {
    for (const runtime::ArmFeature &feature : runtime::armFeatures)
      if (isDotFeature(feature.name) &&
          (getauxval(feature.word == 1 ? AT_HWCAP : AT_HWCAP2) >> feature.bit & 1))
        target.features.emplace_back(feature.name);
  } else {
    return badInput("Tenon has no target for this machine's architecture, {0}", target.arch);
  }
  if (int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0)
    target.l1Bytes = bytes;
  if (int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
    target.l2Bytes = bytes;
  return target;
}

/// Engines map each vector operation to one of the machine's, and may have only x86's sixteen
/// registers, of which V8 keeps one and needs another for each product.
Target wasmTarget(bool isRelaxed) {
  Target target{.arch = "wasm32",
                .cpu = "generic",
                .features = {"mutable-globals", "nontrapping-fptoint", "sign-ext", "simd128"},
                .lanes = 4,
                .registers = 14,
                .hasFma = isRelaxed,
                .convertsHalves = false,
                .machine = machineModelOf("wasm", 4)};
  if (isRelaxed)
    target.features.insert(target.features.begin() + 2, "relaxed-simd");
  return target;
}

Target levelTarget(const Level &level) {
  StringRef base = level.name.split('+').first;
  Target target =
      level.arch == "aarch64"
          ? Target{.arch = "aarch64", .cpu = "generic", .l1Bytes = 64 << 10}
          : Target{.arch = "x86_64", .cpu = base.str(), .features = featuresOfLevel(base)};
  for (std::string_view feature : level.dotFeatures)
    if (!feature.empty())
      target.features.emplace_back(feature);
  // LLVM's generic model orders the loops of smmla so that they spill.
  if (has(target, "i8mm"))
    target.cpu = "neoverse-v2";
  return target;
}

Expected<Target> namedTarget(StringRef name) {
  if (name == "native" || opencl::isTargetName(name))
    return hostTarget();
  if (name == "wasm32" || name == "wasm32-relaxed")
    return wasmTarget(name != "wasm32");
  if (const Level *level = levelNamed(name); level != std::end(levels))
    return levelTarget(*level);
  return badInput("unknown target '{0}'; the targets are native, {1}, {2}, wasm32, "
                  "wasm32-relaxed and opencl",
                  name, namesOfLevels("x86_64"), namesOfLevels("aarch64"));
}

Error checkCanShareModule(ArrayRef<std::string> names) {
  const Level *first = levelNamed(names.front());
  for (const std::string &name : names) {
    const Level *level = levelNamed(name);
    if (names.size() > 1 && (level == std::end(levels) || level->arch != first->arch))
      return badInput(
          "'{0}' cannot share a module; a list of targets may hold only {1}; or only {2}", name,
          namesOfLevels("x86_64"), namesOfLevels("aarch64"));
  }
  return Error::success();
}

void describeCores(Target &target) {
  if (!isNative(target))
    return;
  if (target.arch == "aarch64") {
    target.features.insert(target.features.end(), {"fp-armv8", "neon"});
    llvm::sort(target.features);
    target.lanes = 4;
    target.registers = 32;
    target.machine = machineModelOf(target.cpu, target.lanes);
    return;
  }
  llvm::sort(target.features);
  bool isWide = has(target, "avx512f") && has(target, "avx512vl");
  target.lanes = isWide ? 16 : has(target, "avx") ? 8 : 4;
  target.registers = isWide ? 32 : 16;
  target.hasFma = has(target, "fma");
  target.convertsHalves = has(target, "f16c");
  target.machine = machineModelOf(target.cpu, target.lanes);
}

} // namespace

Expected<std::vector<Target>> resolveTargets(const CompileOptions &compileOptions) {
  const TargetOptions &options = compileOptions.target;
  int64_t threads = compileOptions.threads;
  for (const std::string &name : compileOptions.disabledAlgorithms)
    if (!llvm::is_contained(optionalAlgorithms, name))
      return badInput("'{0}' is not an algorithm that can be turned off; those are: {1}", name,
                      llvm::join(ArrayRef(optionalAlgorithms), ", "));
  if (threads < 1 || threads > mostThreads)
    return badInput("threads must be from 1 to {0}, not {1}", mostThreads, threads);
  if (options.names.empty())
    return badInput("the list of targets is empty");
  Expected<Device> device = opencl::deviceOf(options);
  if (!device)
    return device.takeError();
  if (compileOptions.storesHalves && *device == Device::Cpu)
    return badInput("the precision float16 is for OpenCL; on the CPU, convert the model itself");
  if (Error error = checkCanShareModule(options.names))
    return error;

  std::vector<Target> targets;
  for (const std::string &name : options.names) {
    Expected<Target> target = namedTarget(name);
    if (!target)
      return target.takeError();
    if (!isNative(*target) && *device != Device::Cpu)
      return badInput("{0} runs on the CPU alone: there is no WebGL or WebGPU target", name);
    target->name = name;
    target->threads = threads;
    if (!options.cpu.empty()) {
      if (!isKnownCpu(target->arch, options.cpu))
        return badInput("LLVM knows no {0} CPU named '{1}'", target->arch, options.cpu);
      target->cpu = options.cpu;
    }
    describeCores(*target);
    if (Error error = opencl::adapt(*target, *device, options))
      return error;
    target->disabledAlgorithms = compileOptions.disabledAlgorithms;
    targets.push_back(std::move(*target));
  }
  llvm::sort(targets, [](const Target &a, const Target &b) {
    return levelNamed(a.name) > levelNamed(b.name);
  });
  return targets;
}

bool isNative(const Target &target) {
  return architectureOf(target.arch).format == ObjectFormat::Elf;
}

} // namespace tenon
