#include "runtime/opencl/Probe.h"

#include "runtime/opencl/ProgramCache.h"

#include <mutex>

namespace tenon::runtime::opencl {

static KernelLimits buildAndAsk(const DeviceInfo &device) {
  std::shared_ptr<const Connection> connection = Connection::to(device);
  ProgramHandle program = buildProgram(
      *connection, "__kernel void probe(__global int *x) { x[get_global_id(0)] = 0; }", "");
  auto kernel = create<Kernel>("create a kernel", api().CreateKernel, program.get(), "probe");
  auto ask = [&](cl_kernel_work_group_info what) {
    return query<size_t>(api().GetKernelWorkGroupInfo, kernel.get(), device.id, what);
  };
  return {ask(CL_KERNEL_WORK_GROUP_SIZE), ask(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)};
}

KernelLimits probe(const DeviceInfo &device) {
  static std::mutex mutex;
  static std::vector<std::pair<cl_device_id, KernelLimits>> known;
  std::lock_guard lock(mutex);
  for (auto [id, limits] : known)
    if (id == device.id)
      return limits;
  return known.emplace_back(device.id, buildAndAsk(device)).second;
}

} // namespace tenon::runtime::opencl
