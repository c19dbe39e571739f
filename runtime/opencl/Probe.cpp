#include "runtime/opencl/Probe.h"

#include "runtime/opencl/ProgramCache.h"

#include <algorithm>
#include <mutex>

namespace tenon::runtime::opencl {

constexpr size_t declaredBytes = 4096;
constexpr std::string_view source = R"(__kernel void probe(__global int *x) {
  __local int shared[1024];
  shared[x[0]] = x[1];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[2] = shared[x[3]];
})";

static KernelLimits buildAndAsk(const DeviceInfo &device) {
  std::shared_ptr<const Connection> connection = Connection::to(device);
  ProgramHandle program = buildProgram(*connection, source, "");
  auto kernel = create<Kernel>("create a kernel", api().CreateKernel, program.get(), "probe");
  auto ask = [&](cl_kernel_work_group_info what) {
    return query<size_t>(api().GetKernelWorkGroupInfo, kernel.get(), device.id, what);
  };
  size_t countedBytes = std::max(ask(CL_KERNEL_LOCAL_MEM_SIZE), declaredBytes);
  return {ask(CL_KERNEL_WORK_GROUP_SIZE), ask(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE),
          device.localMemoryBytes * declaredBytes / countedBytes};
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
