// One queue, with the kernels and buffers of one run at a time. Activations stay in its arena.
// It runs the module's host program, and queues a kernel for each launch that this makes.
#pragma once

#include "runtime/Run.h"
#include "runtime/opencl/LaunchQueue.h"
#include "runtime/opencl/OpenClProgram.h"

#include <optional>

namespace tenon::runtime::opencl {

class OpenClExecutor final : public Executor {
public:
  explicit OpenClExecutor(const OpenClProgram &program);

  void run(Run &run, Recording *recording) override;

private:
  /// What a variant needs, made at its first run.
  struct Plan {
    const Variant *variant;
    SegmentedMemory arena;
    Memory failures; ///< a flag for each step; null if none can fail
    std::vector<cl_int> failed;
    std::vector<StepKernel> kernels; ///< by step
  };

  /// Where an input, an output or an arena that grows is on the device.
  struct Slot {
    cl_mem current = nullptr;
    Memory own; ///< unless it is in a buffer of the caller's
    size_t ownBytes = 0;
  };

  struct QueueingHost;

  Plan createPlan(const Variant &variant) const;
  StepKernel createKernel(const Step &step, size_t index) const;
  /// The slot's own buffer, with room for `bytes`, of which the first `kept` stay as they were.
  cl_mem grow(Slot &slot, size_t bytes, size_t kept, const TensorSpec *tensor);
  void reserveForBounds(const Variant &variant);
  void placeOutput(size_t index, const Operand &output);
  BufferOffset locate(const Plan &plan, const void *pointer) const;

  void enqueueInputs(const Run &run, EventLog &log);
  void enqueueKernels(Run &run, Plan &plan);
  void enqueueKernel(Plan &plan, size_t step, void *const *arguments, size_t groups);
  void enqueueOutputs(const Run &run, EventLog &log);
  /// Waits for all that is queued, and fails if a kernel's check did.
  void finish(Plan &plan);

  const OpenClProgram &program;
  LaunchQueue queue;
  std::vector<std::optional<Plan>> plans; ///< by the variant's index
  size_t firstOutput, firstArena;
  std::vector<Slot> slots;           ///< the inputs, the outputs, then the arenas
  std::vector<void *> slotAddresses; ///< likewise
};

} // namespace tenon::runtime::opencl
