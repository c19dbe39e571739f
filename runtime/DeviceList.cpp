#include "runtime/DeviceList.h"

#include "runtime/cpu/CpuFeatures.h"
#include "runtime/system/ThreadLimit.h"

#include <nlohmann/json.hpp>

namespace tenon::runtime {

using Json = nlohmann::json;

std::string devicesJson() {
  Json list = {
      {"cpu", {{"arch", hostArch}, {"threads", availableThreads()}, {"features", hostFeatures()}}},
      {"opencl", Json::array()},
      {"opencl_error", nullptr}};
  return list.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace tenon::runtime
