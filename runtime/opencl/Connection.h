// The context of one OpenCL device. All modules on the device share it, and so their buffers.
#pragma once

#include "runtime/Device.h"
#include "runtime/opencl/Discovery.h"
#include "runtime/opencl/Transfers.h"

#include <atomic>

namespace tenon::runtime::opencl {

/// Any thread may use it.
class Connection {
public:
  /// The one that exists, if any does.
  static std::shared_ptr<const Connection> to(const DeviceInfo &device);

  explicit Connection(DeviceInfo device);

  /// In order, and with profiling.
  Queue createQueue() const;
  /// Null if `bytes` is 0. The error for too many says that `what` needs them.
  Memory allocate(size_t bytes, std::string_view what, cl_mem_flags flags = CL_MEM_READ_WRITE,
                  const void *host = nullptr) const;
  /// The same, for a buffer that the host will write or read.
  Memory allocateTensor(size_t bytes, std::string_view what) const;

  /// A driver may give a new buffer the handle of one that is gone. So equal handles are surely the
  /// same buffer only for as long as this stays the same.
  size_t allocations() const { return allocated.load(); }

  const DeviceInfo device;
  const ContextHandle context;
  const Queue copies; ///< for those outside any run
  const Transfers transfers{*this};

private:
  mutable std::atomic<size_t> allocated = 0;
};

class DeviceBuffer final : public Buffer {
public:
  DeviceBuffer(std::shared_ptr<const Connection> connection, size_t bytes);

  void write(const void *data, size_t count) override;
  void read(void *data, size_t count) const override;
  void copy(size_t offset, const Buffer &from, size_t fromOffset, size_t count) override;
  cl_mem get() const { return handle.get(); }

private:
  std::shared_ptr<const Connection> connection;
  Memory handle;
};

} // namespace tenon::runtime::opencl
