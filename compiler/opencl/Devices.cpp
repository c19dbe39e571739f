#include "compiler/opencl/Devices.h"

#include "ir/Ops.h"
#include "ir/target/GpuModel.h"

namespace tenon::opencl {

bool isTargetName(StringRef name) {
  return name == "opencl" || name == "opencl:gpu" || name == "opencl:cpu";
}

Expected<Device> deviceOf(const TargetOptions &options) {
  StringRef name = options.names.front(), device = options.device;
  if (!device.empty() && device != "cpu" && !isTargetName(device))
    return badInput("unknown device '{0}'; the devices are cpu, opencl, opencl:gpu and opencl:cpu",
                    device);
  if (isTargetName(name)) {
    if (name.starts_with(device))
      device = name;
    else if (!device.starts_with(name))
      return badInput("the target '{0}' contradicts the device '{1}'", name, device);
  }
  if (!isTargetName(device))
    return Device::Cpu;
  if (options.names.size() > 1)
    return badInput("a module for OpenCL has one target, not a list of {0}", options.names.size());
  return device == "opencl:cpu" ? Device::OpenClCpu : Device::OpenClGpu;
}

void adapt(Target &target, Device device) {
  target.device = device;
  // OpenCL C 1.2 has no values of type `half`.
  if (device != Device::Cpu)
    target.convertsHalves = false;
  // Nothing about a GPU's code, or its records, depends on the host.
  if (device == Device::OpenClGpu)
    target = {.name = target.name,
              .arch = target.arch,
              .device = device,
              .gpu = std::make_shared<GpuModel>(),
              .lanes = 4,
              .registers = 32,
              .convertsHalves = false,
              .threads = target.threads};
}

} // namespace tenon::opencl
