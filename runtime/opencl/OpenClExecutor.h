// One queue, with the kernels and buffers of one run at a time. Activations stay in its arena.
#pragma once

#include "runtime/opencl/EventLog.h"
#include "runtime/opencl/OpenClProgram.h"

#include <optional>

namespace tenon::runtime::opencl {

class OpenClExecutor final : public Executor {
public:
  explicit OpenClExecutor(const OpenClProgram &program);

  void run(const Variant &variant, Tensors inputs, Tensors outputs, Recording *recording) override;

private:
  /// A launch with a kernel of its own, so that only inputs and outputs are bound at each run.
  struct Command {
    size_t step;
    const KernelLaunch *launch;
    Kernel kernel;
  };

  /// What a variant needs, made at its first run.
  struct Plan {
    std::vector<ByteRange> arenaSegments;
    std::vector<Memory> arena;
    Memory failures; ///< a flag for each step; null if none can fail
    std::vector<cl_int> failed;
    std::vector<Command> commands;
  };

  /// Where an input or an output is on the device.
  struct Slot {
    cl_mem current = nullptr;
    Memory own; ///< for one that comes from the host, or goes there
    size_t ownBytes = 0;
  };

  Plan createPlan(const Variant &variant) const;
  void bindFixed(const Plan &plan, const Command &command) const;
  cl_mem ownMemory(Slot &slot, const TensorSpec &spec) const;

  void enqueueInputs(const Variant &variant, Tensors inputs, Tensors outputs, EventLog &log);
  void enqueueKernels(Plan &plan, EventLog &log) const;
  void enqueueOutputs(const Variant &variant, Tensors outputs, EventLog &log) const;

  const OpenClProgram &program;
  Queue queue;
  std::vector<std::optional<Plan>> plans; ///< by the variant's index
  std::vector<Slot> inputSlots, outputSlots;
};

} // namespace tenon::runtime::opencl
