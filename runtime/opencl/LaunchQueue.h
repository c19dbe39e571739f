// An in-order queue that does little on the host for launches that it has seen before. It sets only
// the arguments that changed. Where the driver has command buffers, it holds launches back, and if
// they are the same as the last time, it replays them all with one call.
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
  size_t allocations = SIZE_MAX; ///< the connection's, when they were bound
};

class LaunchQueue {
public:
  explicit LaunchQueue(const Connection &connection);

  /// Starts a run, and drops what a failed one held back. One that loops never launches the same
  /// as the last time for long, and one that is timed needs an event for each launch.
  void start(EventLog &events, bool mayReplay);

  /// The arguments of the next launch, in order.
  void addArgument(cl_ulong value) { held.arguments.push_back(value); }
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
    size_t allocations = 0;          ///< the connection's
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
  bool holdsBack = false;
  Batch held, last;
  std::optional<CommandBuffer> recorded; ///< `last`, if that came twice
};

} // namespace tenon::runtime::opencl
