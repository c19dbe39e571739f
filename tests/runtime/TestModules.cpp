#include "tests/runtime/TestModules.h"

#include "runtime/Error.h"
#include "runtime/cpu/CpuFeatures.h"
#include "runtime/system/Descriptor.h"

#include <dlfcn.h>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <numeric>
#include <sys/wait.h>

namespace tenon::test {
namespace {

using Json = nlohmann::json;

constexpr const char *openClSource = R"(
#define AT(type, name) ((__global type *)(name + name##Offset))
#define ARGUMENT(name) __global char *name, ulong name##Offset

__kernel void reverse(ARGUMENT(settings), ARGUMENT(from), ARGUMENT(to)) {
  size_t index = get_global_id(0);
  AT(float, to)[index] = AT(float, from)[get_global_size(0) - 1 - index] * AT(float, settings)[2];
}

__kernel void gather(ARGUMENT(table), ARGUMENT(ids), ARGUMENT(to), ARGUMENT(failure)) {
  long id = AT(long, ids)[get_global_id(0)];
  if (id < 0 || id >= 8)
    *AT(int, failure) = 1;
  else
    AT(float, to)[get_global_id(0)] = AT(float, table)[id];
}
)";

std::filesystem::path temporaryFolder() {
  static std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) / runtime::concat("tenon-tests-", getpid());
  return folder;
}

class Environment : public testing::Environment {
  void SetUp() override {
    setenv("TENON_OPENCL_LIBRARY", OPENCL_SPY_PATH, 1);
    setenv("TENON_CACHE_DIR", "", 1);
  }
  void TearDown() override { std::filesystem::remove_all(temporaryFolder()); }
};

const auto *const environment = testing::AddGlobalTestEnvironment(new Environment);

template <typename Value>
std::string rawBytes(const Value &value) {
  return {reinterpret_cast<const char *>(&value), sizeof value};
}

Json tensor(const char *name, const char *type, const std::vector<int> &shape) {
  return {{"name", name}, {"dtype", type}, {"shape", shape}};
}

Json region(const char *space, size_t offset, size_t bytes) {
  return {{"space", space}, {"offset", offset}, {"bytes", bytes}};
}

Json port(const char *space, int index) { return {{"space", space}, {"index", index}}; }

Json step(const char *name, const char *node, int tasks, int workItems = 1,
          const std::vector<Json> &arguments = {}) {
  Json launch = {
      {"kernel", name}, {"global", {workItems}}, {"local", {1}}, {"arguments", arguments}};
  return {{"name", name},   {"kind", "map"},      {"nodes", {node}},
          {"tiles", tasks}, {"flops", workItems}, {"launches", Json::array({launch})}};
}

ModuleParts assemble(Device device, const std::vector<Json> &variants, Settings settings = {}) {
  bool onCpu = device == Device::Cpu;
  Json target = {{"arch", runtime::hostArch}, {"device", onCpu ? "cpu" : "opencl"}};
  // Format 1 lists the launches for OpenCL, so that these modules need no compiled host program.
  Json manifest = {
      {"format", onCpu ? 2 : 1}, {"target", target}, {"threads", 1}, {"variants", variants}};
  return {.code = onCpu ? runtime::readFile(KERNELS_PATH) : "",
          .manifest = manifest.dump(),
          .weights = {{0, rawBytes(settings)}},
          .openCl = onCpu ? "" : openClSource};
}

ModuleParts assembleOpen(const Json &variant) {
  ModuleParts parts = assemble(Device::Cpu, {variant});
  Json manifest = Json::parse(parts.manifest);
  manifest["requires"] = {"open_sizes", "random", "state"};
  parts.manifest = manifest.dump();
  return parts;
}

} // namespace

ModuleParts scaleModule(Device device, int count, int tasks, float factor) {
  Json settings = region("weights", 0, sizeof(Settings));
  Json arena = region("arena", 0, count * sizeof(float));
  Json variant = {
      {"entry", "scale"},
      {"features", Json::array()},
      {"inputs", Json::array({tensor("x", "float32", {count})})},
      {"outputs", {tensor("y", "float32", {count}), tensor("z", "float32", {count})}},
      {"arena_bytes", count * sizeof(float)},
      {"elided", {"/Reshape"}},
      {"kernels",
       {step("reverse", "/first", tasks, count, {settings, port("input", 0), arena}),
        step("reverse", "/second", tasks, count, {settings, arena, port("output", 0)}),
        step("reverse", "/third", tasks, count, {settings, port("input", 0), port("output", 1)})}}};
  return assemble(device, {variant}, {count, tasks, factor});
}

ModuleParts lookupModule(Device device) {
  float table[TableSize];
  for (int id = 0; id < TableSize; ++id)
    table[id] = 10.0f * id;
  std::vector<Json> variants;
  for (int count : {2, 4}) {
    Json gather = step("gather", "/embed/Gather", count, count,
                       {region("weights", TableOffset, sizeof table),
                        port("input", 0),
                        port("output", 0),
                        {{"space", "failure"}}});
    gather["failure"] = "an index is out of range";
    variants.push_back({{"entry", runtime::concat("lookup", count)},
                        {"features", Json::array()},
                        {"inputs", Json::array({tensor("ids", "int64", {count})})},
                        {"outputs", Json::array({tensor("y", "float32", {count})})},
                        {"kernels", Json::array({gather})}});
  }
  ModuleParts parts = assemble(device, variants);
  parts.weights[TableOffset] = rawBytes(table);
  return parts;
}

ModuleParts idleModule(Device device) {
  ModuleParts parts = assemble(device, {{{"entry", "nothing"}, {"elided", {"/Reshape"}}}});
  parts.weights.clear();
  parts.openCl.clear();
  return parts;
}

ModuleParts hookModule(int steps, int tasks) {
  Json variant = {{"entry", "hook"},
                  {"inputs", Json::array({tensor("hook", "uint64", {})})},
                  {"scratch_bytes", +ScratchBytes},
                  {"kernels", std::vector<Json>(steps, step("callHook", "/hook", tasks))}};
  return assemble(Device::Cpu, {variant}, {steps, tasks});
}

ModuleParts reverseModule() {
  return assembleOpen(Json::parse(R"({
    "entry": "reverseAny",
    "symbols": [{"name": "n", "min": 0, "max": 100000, "typical": 8}],
    "inputs": [{"name": "x", "dtype": "float32", "shape": ["n"], "typical_shape": [8]}],
    "outputs": [{"name": "y", "dtype": "float32", "shape": ["n"], "typical_shape": [8]}],
    "checks": [{"message": "input '{{x}' has n = {value}, but it must be from {low} to {high}"}],
    "arenas": [{"bytes": 32}],
    "kernels": [{"name": "mirror", "sizes": 1, "tiles": 1, "flops": 8}]})"));
}

ModuleParts countModule() {
  return assembleOpen(Json::parse(R"json({
    "entry": "countUp", "control_flow": true, "seed_input": true,
    "inputs": [{"name": "end", "dtype": "int64", "shape": []}],
    "outputs": [{"name": "numbers", "dtype": "int64", "shape": ["count"], "typical_shape": [8],
                 "from_data": true},
                {"name": "seed", "dtype": "int64", "shape": [2]}],
    "arenas": [{"bytes": 64}],
    "kernels": [{"name": "store", "tiles": 1}]})json"));
}

ModuleParts rememberModule() {
  return assembleOpen(Json::parse(R"({
    "entry": "remember",
    "inputs": [{"name": "x", "dtype": "int64", "shape": ["n"], "typical_shape": [1]}],
    "state": [{"name": "history", "dtype": "int64", "shape": ["past"], "typical_shape": [8],
               "outer_axis": 0, "grows": true, "output": "longer", "initial_shape": [0]},
              {"name": "total", "dtype": "int64", "shape": [1],
               "outer_axis": 0, "output": "larger", "initial_shape": [1]}],
    "kernels": [{"name": "append", "failure": "an element is negative"}]})"));
}

void replace(std::string &text, std::string_view from, std::string_view to) {
  text.replace(text.find(from), from.size(), to);
}

std::string bytesOf(const ModuleParts &parts) {
  auto file = runtime::Descriptor::inMemory();
  writeModule(file.get(), parts);
  return runtime::readFile(runtime::concat("/proc/self/fd/", file.get()));
}

Module load(const ModuleParts &parts, TenonLoadOptions options) {
  auto file = runtime::Descriptor::inMemory();
  writeModule(file.get(), parts);
  return Module::fromDescriptor(file.get(), options);
}

std::string temporaryPath(std::string_view name) {
  std::filesystem::create_directories(temporaryFolder());
  return temporaryFolder() / name;
}

OpenClSpy &openClSpy() {
  return *static_cast<OpenClSpy *>(dlsym(dlopen(OPENCL_SPY_PATH, RTLD_NOW), "spy"));
}

ScaleCall::ScaleCall(int64_t size, float first) : count(size), x(size), y(size), z(size) {
  std::iota(x.begin(), x.end(), first);
  auto view = [&](std::vector<float> &values) {
    return TenonTensor{values.data(), TENON_FLOAT32, 1, &count};
  };
  inputs = {view(x)};
  outputs = {view(y), view(z)};
}

bool ScaleCall::isRight(float factor) const {
  for (int64_t index = 0; index < count; ++index)
    if (y[index] != x[index] * factor * factor || z[index] != x[count - 1 - index] * factor)
      return false;
  return true;
}

HookCall::HookCall(Function body) : function(std::move(body)) {
  call = [](const Hook *hook, int32_t step, intptr_t task, void *scratch) -> int32_t {
    return static_cast<const HookCall *>(hook)->function(step, task, scratch);
  };
}

std::string failureOf(TenonStatus status, const std::function<void()> &work) {
  try {
    work();
  } catch (const RuntimeError &error) {
    EXPECT_EQ(error.status, status) << error.what();
    return error.what();
  } catch (const runtime::Error &error) {
    EXPECT_EQ(error.status, status) << error.what();
    return error.what();
  }
  return "it did not fail";
}

bool succeedsInChild(const std::function<bool()> &work) {
  pid_t child = fork();
  if (child == 0) {
    alarm(60); // a hang is a failure
    _exit([&]() noexcept { return work() ? 0 : 1; }());
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

std::string workerStates() {
  std::string states;
  for (const auto &task : std::filesystem::directory_iterator("/proc/self/task"))
    if (std::string stat = runtime::readFile(task.path() / "stat");
        stat.find("(tenon-") != stat.npos)
      states += stat[stat.find(')') + 2];
  return states;
}

void PrintTo(Device device, std::ostream *out) {
  *out << (device == Device::Cpu ? "Cpu" : "OpenCl");
}

} // namespace tenon::test
