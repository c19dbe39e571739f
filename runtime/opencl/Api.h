// The OpenCL 1.2 functions that the runtime calls. The ICD loader is opened on first use, so a
// machine without it can still run modules on its CPU.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <memory>
#include <string>

namespace tenon::runtime::opencl {

// clang-format off
#define TENON_OPENCL_FUNCTIONS(X) \
  X(GetPlatformIDs) X(GetPlatformInfo) X(GetDeviceIDs) X(GetDeviceInfo) \
  X(CreateContext) X(ReleaseContext) X(CreateCommandQueue) X(ReleaseCommandQueue) X(Finish) \
  X(CreateBuffer) X(ReleaseMemObject) \
  X(EnqueueWriteBuffer) X(EnqueueReadBuffer) X(EnqueueCopyBuffer) X(EnqueueFillBuffer) \
  X(EnqueueMapBuffer) X(EnqueueUnmapMemObject) X(GetExtensionFunctionAddressForPlatform) \
  X(CreateProgramWithSource) X(CreateProgramWithBinary) X(BuildProgram) X(ReleaseProgram) \
  X(GetProgramInfo) X(GetProgramBuildInfo) \
  X(CreateKernel) X(ReleaseKernel) X(GetKernelInfo) X(GetKernelWorkGroupInfo) X(SetKernelArg) \
  X(EnqueueNDRangeKernel) X(GetEventProfilingInfo) X(ReleaseEvent)
// clang-format on

struct Api {
#define TENON_DECLARE(name) decltype(&cl##name) name;
  TENON_OPENCL_FUNCTIONS(TENON_DECLARE)
#undef TENON_DECLARE
};

/// Opens the library that TENON_OPENCL_LIBRARY names, or the system's loader. Fails with
/// TENON_UNSUPPORTED if that is missing, or in the child of a process that has used it.
const Api &api();

/// False in such a child, where a driver would wait for threads that are gone.
bool usableInThisProcess();

[[noreturn]] void failWithCode(cl_int code, std::string_view action);

/// The error reads "OpenCL cannot <action>".
inline void check(cl_int code, std::string_view action) {
  if (code != CL_SUCCESS) [[unlikely]]
    failWithCode(code, action);
}

template <auto release>
struct Release {
  template <typename Object>
  void operator()(Object *object) const {
    if (usableInThisProcess())
      (api().*release)(object);
  }
};

template <typename Handle, auto release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<release>>;

using ContextHandle = Owned<cl_context, &Api::ReleaseContext>;
using Queue = Owned<cl_command_queue, &Api::ReleaseCommandQueue>;
using Memory = Owned<cl_mem, &Api::ReleaseMemObject>;
using ProgramHandle = Owned<cl_program, &Api::ReleaseProgram>;
using Kernel = Owned<cl_kernel, &Api::ReleaseKernel>;
using Event = Owned<cl_event, &Api::ReleaseEvent>;

/// Calls a function whose last parameter receives the error, and owns its result.
template <typename Handle, typename Function, typename... Arguments>
Handle create(std::string_view action, Function function, Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  Handle handle(function(arguments..., &code));
  check(code, action);
  return handle;
}

/// These call one of the clGet*Info functions.
template <typename Value, typename Function, typename... Arguments>
Value query(Function function, Arguments... arguments) {
  Value value{};
  check(function(arguments..., sizeof value, &value, nullptr), "answer a query");
  return value;
}

template <typename Function, typename... Arguments>
std::string queryText(Function function, Arguments... arguments) {
  size_t size = 0;
  check(function(arguments..., 0, nullptr, &size), "answer a query");
  std::string text(size, '\0');
  if (size)
    check(function(arguments..., size, text.data(), nullptr), "answer a query");
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

} // namespace tenon::runtime::opencl
