#include "autotune/runner/Identity.h"

#include "runtime/Error.h"
#include "runtime/cpu/CpuFeatures.h"
#include "runtime/opencl/Discovery.h"

#include <fstream>
#include <set>

namespace tenon::autotune {
namespace {

using namespace runtime;

/// The values that a field of /proc/cpuinfo has. There are several if the cores differ.
std::string cpuField(std::string_view field) {
  std::set<std::string> values;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    size_t colon = line.find(": ");
    if (colon != std::string::npos && line.starts_with(field) &&
        line.find_first_not_of("\t ", field.size()) == colon)
      values.insert(line.substr(colon + 2));
  }
  return join(values, "/", [](const std::string &value) { return value; });
}

} // namespace

Identity identifyCpu() {
  if (hostArch == "aarch64")
    return {concat("Arm CPU (implementer ", cpuField("CPU implementer"), ", part ",
                   cpuField("CPU part"), ")")};
  // A virtual machine gives one name to many generations, so the numbers are needed too.
  return {concat(cpuField("model name"), " (family ", cpuField("cpu family"), ", model ",
                 cpuField("model"), ")")};
}

Identity identifyOpenClDevice(std::string_view type, std::string_view name) {
  std::vector<opencl::DeviceInfo> devices = opencl::findDevices();
  const opencl::DeviceInfo &device = opencl::chooseDevice(devices, "", {type, name});
  return {device.name, concat(device.platform, " ", device.driver)};
}

} // namespace tenon::autotune
