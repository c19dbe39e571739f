// Launches that the driver has recorded, through cl_khr_command_buffer, to queue with one call.
#pragma once

#include "runtime/opencl/Discovery.h"

#include <optional>

namespace tenon::runtime::opencl {

/// The extension is provisional, so a call that fails is no error: `replay` then returns false, and
/// the caller queues the launches itself.
class CommandBuffer {
public:
  static constexpr std::string_view extension = "cl_khr_command_buffer";

  CommandBuffer(const DeviceInfo &device, cl_command_queue queue);
  CommandBuffer(const CommandBuffer &) = delete;
  ~CommandBuffer();

  /// Adds a launch, with the arguments that `kernel` has now, after all the earlier ones.
  void record(cl_kernel kernel, size_t items, size_t workGroup);
  void finalize();

  /// Whether it has queued all the launches. Otherwise it has queued none.
  bool replay();

private:
  // The functions' types are spelled here, as their names differ between versions of the headers.
  using Handle = struct Opaque *;
  Handle (*createBuffer)(cl_uint, const cl_command_queue *, const cl_ulong *, cl_int *);
  cl_int (*recordKernel)(Handle, cl_command_queue, const cl_ulong *, cl_kernel, cl_uint,
                         const size_t *, const size_t *, const size_t *, cl_uint, const cl_uint *,
                         cl_uint *, void *);
  cl_int (*finalizeBuffer)(Handle);
  cl_int (*enqueueBuffer)(cl_uint, cl_command_queue *, Handle, cl_uint, const cl_event *,
                          cl_event *);
  cl_int (*releaseBuffer)(Handle);

  Handle handle = nullptr;
  bool isValid = true;
  std::optional<cl_uint> lastLaunch; ///< its synchronisation point
};

} // namespace tenon::runtime::opencl
