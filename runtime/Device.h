// What a device gives the rest of the runtime. Contexts, timers, the profiler and asynchronous runs
// see only this.
#pragma once

#include "runtime/file/Manifest.h"

#include <memory>

/// The C ABI's opaque buffer is this class, so that a tensor leads straight to its memory.
struct TenonBuffer {
  TenonBuffer(const void *memory, size_t bytes) : memory(memory), bytes(bytes) {}
  TenonBuffer(const TenonBuffer &) = delete;
  virtual ~TenonBuffer() = default;

  /// These copy the first `count` bytes, and return when that is done.
  virtual void write(const void *data, size_t count) = 0;
  virtual void read(void *data, size_t count) const = 0;
  /// Likewise, from another buffer on the same device to the bytes from `offset` on.
  virtual void copy(size_t offset, const TenonBuffer &from, size_t fromOffset, size_t count) = 0;

  const void *const memory; ///< as Program::memory
  const size_t bytes;
};

namespace tenon::runtime {

class Run;

using Buffer = TenonBuffer;

/// What one run reveals about its time, in seconds. It is complete when the run returns, so nobody
/// holds a device's events for longer than that.
struct Recording {
  enum class Activity { Kernel, Upload, Download };

  struct Span {
    Activity activity;
    size_t index; ///< of the step, the input or the output
    int track;    ///< the thread, or 0 for a device's queue
    double start, seconds;
  };

  bool detailed = false; ///< if false, only `deviceNanoseconds` is filled in
  int64_t deviceNanoseconds = 0;

  std::vector<double> steps;    ///< the caller sizes and zeroes it
  std::vector<size_t> launches; ///< of each step; likewise, or left empty
  double waiting = 0, upload = 0, download = 0;
  double observing = 0;    ///< what recording added to the run, and is in no other field
  std::vector<Span> spans; ///< starting from 0

  void count(size_t step) {
    if (step < launches.size())
      ++launches[step];
  }
};

/// The device's state for one run at a time.
class Executor {
public:
  virtual ~Executor() = default;

  /// Returns when the outputs are complete. `recording` may be null.
  virtual void run(Run &run, Recording *recording) = 0;

  /// The fast path, for tensors that nothing has checked yet. It runs if they have the last run's
  /// types and shapes, lie aligned on the host, and do not overlap an output. Otherwise it does
  /// nothing, and returns false.
  virtual bool runIfPlain(Tensors inputs, Tensors outputs) { return false; }
};

/// A module, loaded on a device. Any thread may use it, and it outlives its executors.
class Program {
public:
  virtual ~Program() = default;

  virtual std::unique_ptr<Executor> createExecutor() const = 0;
  /// Calls a host program, with no executor behind it.
  virtual int32_t callEntry(const Variant &variant, const TenonCall &call) const = 0;
  /// The buffer may outlive the program.
  virtual std::unique_ptr<Buffer> createBuffer(size_t bytes) const = 0;
  /// Identifies the device's memory: equal for programs that can share buffers, and null for the
  /// host.
  virtual const void *memory() const = 0;
  virtual std::string deviceName() const = 0;
  virtual int threads() const = 0;
};

} // namespace tenon::runtime
