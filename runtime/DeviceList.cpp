#include "runtime/DeviceList.h"

#include "runtime/Error.h"
#include "runtime/cpu/CpuFeatures.h"
#include "runtime/opencl/Discovery.h"
#include "runtime/system/ThreadLimit.h"

#include <nlohmann/json.hpp>

namespace tenon::runtime {

using Json = nlohmann::json;

static Json describe(const opencl::DeviceInfo &device, size_t index) {
  return {{"index", index},
          {"name", device.name},
          {"type", device.type},
          {"vendor", device.vendor},
          {"platform", device.platform},
          {"version", device.version},
          {"driver", device.driver},
          {"compute_units", device.computeUnits},
          {"memory_bytes", device.memoryBytes},
          {"max_buffer_bytes", device.maxBufferBytes},
          {"local_memory_bytes", device.localMemoryBytes},
          {"max_work_group", device.maxWorkGroup}};
}

std::string devicesJson() {
  Json list = {
      {"cpu", {{"arch", hostArch}, {"threads", availableThreads()}, {"features", hostFeatures()}}},
      {"opencl", Json::array()},
      {"opencl_error", nullptr}};
  try {
    for (const opencl::DeviceInfo &device : opencl::findDevices())
      list["opencl"].push_back(describe(device, list["opencl"].size()));
  } catch (const Error &error) {
    list["opencl_error"] = error.what();
  }
  return list.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace tenon::runtime
