// A module on an OpenCL device: its built kernels, and its weights, uploaded once.
#pragma once

#include "runtime/file/ModuleFile.h"
#include "runtime/opencl/Connection.h"
#include "runtime/opencl/HostCode.h"
#include "runtime/opencl/Segments.h"

namespace tenon::runtime::opencl {

struct BufferOffset {
  cl_mem memory;
  cl_ulong offset;
};

/// The weights or an arena, with a buffer for each segment.
struct SegmentedMemory {
  /// Null for an offset that no segment holds, which only an empty tensor has.
  BufferOffset locate(size_t offset) const;

  std::vector<ByteRange> segments;
  std::vector<Memory> buffers;
};

class OpenClProgram final : public Program {
public:
  /// Checks every kernel against the device's limits. `file` must outlive this.
  OpenClProgram(const ModuleFile &file, std::string_view wantedDevice);

  std::unique_ptr<Executor> createExecutor() const override;
  int32_t callEntry(const Variant &variant, const TenonCall &call) const override {
    return hostCode.run(variant, call);
  }
  std::unique_ptr<Buffer> createBuffer(size_t bytes) const override {
    return std::make_unique<DeviceBuffer>(connection, bytes);
  }
  const void *memory() const override { return connection.get(); }
  std::string deviceName() const override { return connection->device.name; }
  int threads() const override { return 1; }

  /// Setting a kernel's arguments is not thread-safe, so each executor has kernels of its own.
  Kernel createKernel(const std::string &name) const;

  const ModuleFile &file;
  const HostCode hostCode;
  const std::shared_ptr<const Connection> connection;
  SegmentedMemory weights;

private:
  void checkDevice() const;
  void checkLimits(const Step &step) const;
  void uploadWeights();

  ProgramHandle program; ///< null if nothing is ever launched
};

} // namespace tenon::runtime::opencl
