#include "runtime/DeviceList.h"

#include "runtime/Error.h"
#include "runtime/cpu/CpuFeatures.h"
#include "runtime/opencl/Probe.h"
#include "runtime/system/ThreadLimit.h"

#include <nlohmann/json.hpp>

namespace tenon::runtime {

using Json = nlohmann::json;

static Json describe(const opencl::DeviceInfo &device, size_t index,
                     std::vector<std::string> &faults) {
  opencl::KernelLimits limits{device.maxWorkGroup, 1, device.localMemoryBytes};
  try {
    limits = opencl::probe(device);
  } catch (const Error &error) {
    faults.push_back(concat(quote(device.name), ": ", error.what()));
  }
  Json json;
  auto set = [&](const char *field, Json value) { json[field] = std::move(value); };
  set("index", index);
  set("name", device.name);
  set("board", device.board);
  set("type", device.type);
  set("vendor", device.vendor);
  set("platform", device.platform);
  set("version", device.version);
  set("driver", device.driver);
  set("compute_units", device.computeUnits);
  set("clock_mhz", device.megahertz);
  set("memory_bytes", device.memoryBytes);
  set("max_buffer_bytes", device.maxBufferBytes);
  set("local_memory_bytes", limits.localMemoryBytes);
  set("own_local_memory", device.hasOwnLocalMemory);
  set("shares_host_memory", device.sharesHostMemory);
  set("max_work_group", std::min(device.maxWorkGroup, limits.workGroup));
  set("subgroup_size", limits.subgroup);
  set("extensions", device.extensions);
  return json;
}

std::string devicesJson() {
  Json list = {
      {"cpu", {{"arch", hostArch}, {"threads", availableThreads()}, {"features", hostFeatures()}}},
      {"opencl", Json::array()},
      {"opencl_preferred", nullptr},
      {"opencl_error", nullptr}};
  std::vector<std::string> faults;
  try {
    std::vector<opencl::DeviceInfo> devices = opencl::findDevices(faults);
    for (const opencl::DeviceInfo &device : devices)
      list["opencl"].push_back(describe(device, list["opencl"].size(), faults));
    list["opencl_preferred"] = &opencl::chooseDevice(devices, "") - devices.data();
  } catch (const Error &error) {
    list["opencl_error"] = error.what();
  }
  list["opencl_faults"] = faults;
  return list.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace tenon::runtime
