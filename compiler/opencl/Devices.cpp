#include "compiler/opencl/Devices.h"

#include "compiler/opencl/GpuFamilies.h"
#include "ir/Ops.h"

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

Error adapt(Target &target, Device device, const TargetOptions &options) {
  llvm::json::Object description;
  if (!options.description.empty()) {
    auto json = llvm::expectedToOptional(llvm::json::parse(options.description));
    if (!json || !json->getAsObject())
      return badInput("the description of the device is not a JSON object");
    description = std::move(*json->getAsObject());
  }
  if (device == Device::OpenClGpu) {
    GpuModel gpu = description.empty() ? portableGpuModel() : gpuModelOf(description);
    gpu.mostDefaultItems =
        std::clamp<int64_t>(options.groupLimit.value_or(INT64_MAX), 1, gpu.mostDefaultItems);
    // Nothing about a GPU's code, or its records, depends on the host.
    target = {.name = target.name,
              .arch = target.arch,
              .gpu = std::make_shared<GpuModel>(std::move(gpu)),
              .lanes = 4,
              .registers = 32,
              .threads = target.threads};
  }
  target.device = device;
  target.deviceName = description.getString("name").value_or("");
  return Error::success();
}

} // namespace tenon::opencl
