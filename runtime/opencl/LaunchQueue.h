// An in-order queue that makes repeated launches cheap for the host. It sets only the arguments
// that changed. Where the driver has command buffers, it collects launches into a batch, and if
// that equals the last batch, it replays the recording of it with one call, as a CUDA graph would.
#pragma once

#include "runtime/opencl/CommandBuffer.h"
#include "runtime/opencl/Connection.h"
#include "runtime/opencl/EventLog.h"

namespace tenon::runtime::opencl {

/// Each step has a kernel object of its own, so that its arguments stay bound from run to run.
struct StepKernel {
  const Step *step;
  size_t index; ///< of the step
  Kernel kernel;
  /// Every parameter has 64 bits: it is a buffer's handle, an offset or a size.
  std::vector<cl_ulong> bound;
  size_t allocations = SIZE_MAX; ///< the connection's count when they were bound
};

class LaunchQueue {
public:
  explicit LaunchQueue(const Connection &connection);

  /// Starts a run, and drops any launches that a failed one left pending. `mayReplay` is false for
  /// a run with control flow, whose batches seldom repeat, and for a timed one, which needs an
  /// event for each launch.
  void start(EventLog &events, bool mayReplay);

  /// The arguments of the next launch, in order.
  void addArgument(cl_ulong value) { pending.arguments.push_back(value); }
  void launch(StepKernel &kernel, size_t groups);

  /// The driver's queue, for any other command. All earlier launches are then in it.
  cl_command_queue flushed();
  /// Waits for what is in the driver's queue, whatever comes of it.
  void drain() const { api().Finish(queue.get()); }

private:
  struct Launch {
    StepKernel *kernel;
    size_t items;
    bool operator==(const Launch &) const = default;
  };

  struct Batch {
    std::vector<Launch> launches;
    std::vector<cl_ulong> arguments; ///< of all the launches
    /// The connection's count. After an allocation, an equal handle may be another buffer.
    size_t allocations = 0;
    bool operator==(const Batch &) const = default;
  };

  void submit();
  /// If so, no kernel is launched twice. PoCL would replay it with its last arguments both times.
  bool areStepsInOrder() const;
  /// Binds the arguments of each launch of `last` in turn, and queues it or adds it to `recording`.
  void issue(CommandBuffer *recording);

  const Connection &connection;
  const Queue queue;
  const bool hasCommandBuffers;
  EventLog *log = nullptr;
  bool defers = false;
  Batch pending, last;
  std::optional<CommandBuffer> recorded; ///< of `last`, once that has come twice in a row
};

} // namespace tenon::runtime::opencl
