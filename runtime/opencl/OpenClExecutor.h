// One queue, with the kernels and buffers of one run at a time. Activations stay in its arena.
// It runs the module's host program, and queues a kernel for each launch that this makes.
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
  /// Each step has a kernel object of its own, so that most arguments stay bound from run to run.
  struct Command {
    Kernel kernel;
    std::vector<const void *> bound; ///< each argument's address at the last launch
  };

  /// What a variant needs, made at its first run.
  struct Plan {
    const Variant *variant;
    SegmentedMemory arena;
    Memory failures; ///< a flag for each step; null if none can fail
    std::vector<cl_int> failed;
    std::vector<Command> commands; ///< by step
  };

  /// Where an input or an output is on the device.
  struct Slot {
    cl_mem current = nullptr;
    Memory own; ///< for one that comes from the host, or goes there
    size_t ownBytes = 0;
  };

  struct QueueingHost;

  Plan createPlan(const Variant &variant) const;
  Command createCommand(const Plan &plan, size_t step) const;
  cl_mem ownMemory(Slot &slot, const TensorSpec &spec) const;

  void enqueueInputs(const Variant &variant, Tensors inputs, Tensors outputs, EventLog &log);
  /// Returns what the host program does.
  int32_t enqueueKernels(Plan &plan, EventLog &log) const;
  void enqueueKernel(Plan &plan, size_t step, void *const *arguments, size_t groups,
                     EventLog &log) const;
  void enqueueOutputs(const Variant &variant, Tensors outputs, EventLog &log) const;

  const OpenClProgram &program;
  Queue queue;
  std::vector<std::optional<Plan>> plans; ///< by the variant's index
  size_t inputCount;
  std::vector<Slot> slots;           ///< the inputs, then the outputs
  std::vector<void *> portAddresses; ///< likewise
};

} // namespace tenon::runtime::opencl
