// Finds the OpenCL devices, and chooses one.
#pragma once

#include "runtime/opencl/Api.h"

#include <span>
#include <vector>

namespace tenon::runtime::opencl {

struct DeviceInfo {
  cl_device_id id;
  cl_platform_id platformId;
  std::string name, vendor, platform, version, driver;
  std::string type; ///< "gpu", "cpu", "accelerator" or "other"
  std::string extensions;
  size_t computeUnits, memoryBytes, maxBufferBytes, localMemoryBytes, maxWorkGroup;
};

/// At least one. Otherwise the error says whether the loader, a platform or a device is missing.
std::vector<DeviceInfo> findDevices();

/// `wanted` is a type, an index, or a part of a device's or its platform's name, in any case. If it
/// is empty, the first device of the `preferred` type is chosen, else the first GPU, else the
/// first.
const DeviceInfo &chooseDevice(std::span<const DeviceInfo> devices, std::string_view wanted,
                               std::string_view preferred);

} // namespace tenon::runtime::opencl
