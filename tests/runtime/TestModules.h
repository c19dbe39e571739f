// Small hand-written modules, for the CPU and for OpenCL, and ways to run them.
#pragma once

#include "tests/runtime/Kernels.h"
#include "tests/runtime/OpenClSpy.h"
#include "tests/runtime/WriteModule.h"

#include <functional>
#include <gmock/gmock.h>
#include <tenon/runtime.hpp>

namespace tenon::test {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

enum class Device { Cpu, OpenCl };

/// From x, y = x * factor * factor and z = x reversed * factor, in three steps.
ModuleParts scaleModule(Device device = Device::Cpu, int count = 16, int tasks = 4,
                        float factor = 2);
/// y = 10 * ids, for two or for four ids below TableSize.
ModuleParts lookupModule(Device device = Device::Cpu);
/// Has no tensors, and launches nothing.
ModuleParts idleModule(Device device = Device::Cpu);
/// Runs a HookCall's function for each task.
ModuleParts hookModule(int steps, int tasks);
/// y = x reversed, for any length up to LongestReversed.
ModuleParts reverseModule();
/// From `end`, the numbers below it, and the run's seed. A negative end is never reached, and one
/// above MostCounted only asks for the memory.
ModuleParts countModule();
/// Has no output, and a state: `history` is its length and then all of x but the first element, and
/// `total` is their sum. A negative element fails the run.
ModuleParts rememberModule();

/// Replaces the first `from` in `text`, which must have one.
void replace(std::string &text, std::string_view from, std::string_view to);
std::string bytesOf(const ModuleParts &parts);
Module load(const ModuleParts &parts, TenonLoadOptions options = {});

/// A path in a folder that is removed after the tests.
std::string temporaryPath(std::string_view name);
OpenClSpy &openClSpy();

/// The tensors of a run of scaleModule.
struct ScaleCall {
  explicit ScaleCall(int64_t count = 16, float first = 1);
  ScaleCall(const ScaleCall &) = delete;
  void run(Context &context) const { context.run(inputs, outputs); }
  bool isRight(float factor = 2) const;

  int64_t count;
  std::vector<float> x, y, z;
  std::vector<TenonTensor> inputs, outputs;
};

/// The input of a run of hookModule. The function returns whether the task failed.
struct HookCall : Hook {
  using Function = std::function<bool(int step, intptr_t task, void *scratch)>;

  explicit HookCall(Function function);
  HookCall(const HookCall &) = delete;
  void run(Context &context) const { context.run(input, {}); }

  Function function;
  Hook *self = this;
  TenonTensor input{&self, TENON_UINT64};
};

/// The message that `work` fails with, which must come with `status`.
std::string failureOf(TenonStatus status, const std::function<void()> &work);

/// Whether `work` returns true in the child of a fork.
bool succeedsInChild(const std::function<bool()> &work);

/// A letter for each of the runtime's threads: its state, as /proc abbreviates it.
std::string workerStates();

/// For tests that run on both devices.
class OnEachDevice : public testing::TestWithParam<Device> {};
void PrintTo(Device device, std::ostream *out);
inline const auto eachDevice = testing::Values(Device::Cpu, Device::OpenCl);

} // namespace tenon::test
