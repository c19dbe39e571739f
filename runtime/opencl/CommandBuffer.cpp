#include "runtime/opencl/CommandBuffer.h"

namespace tenon::runtime::opencl {

CommandBuffer::CommandBuffer(const DeviceInfo &device, cl_command_queue queue) {
  auto find = [&]<typename Function>(Function &function, const char *name) {
    function = reinterpret_cast<Function>(
        api().GetExtensionFunctionAddressForPlatform(device.platformId, name));
    isValid = isValid && function;
  };
  find(createBuffer, "clCreateCommandBufferKHR");
  find(recordKernel, "clCommandNDRangeKernelKHR");
  find(finalizeBuffer, "clFinalizeCommandBufferKHR");
  find(enqueueBuffer, "clEnqueueCommandBufferKHR");
  find(releaseBuffer, "clReleaseCommandBufferKHR");
  if (cl_int code = CL_SUCCESS; isValid)
    handle = createBuffer(1, &queue, nullptr, &code);
  isValid = handle != nullptr;
}

CommandBuffer::~CommandBuffer() {
  if (handle && usableInThisProcess())
    releaseBuffer(handle);
}

void CommandBuffer::record(cl_kernel kernel, size_t items, size_t workGroup) {
  // Each launch names the one before, so as not to rely on the queue's order being kept.
  cl_uint point = 0;
  isValid =
      isValid && recordKernel(handle, nullptr, nullptr, kernel, 1, nullptr, &items, &workGroup,
                              lastLaunch ? 1 : 0, lastLaunch ? &*lastLaunch : nullptr, &point,
                              nullptr) == CL_SUCCESS;
  lastLaunch = point;
}

void CommandBuffer::finalize() { isValid = isValid && finalizeBuffer(handle) == CL_SUCCESS; }

bool CommandBuffer::replay() {
  return isValid && enqueueBuffer(0, nullptr, handle, 0, nullptr, nullptr) == CL_SUCCESS;
}

} // namespace tenon::runtime::opencl
