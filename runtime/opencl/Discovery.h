// Finds the OpenCL devices, and chooses one.
#pragma once

#include "runtime/opencl/Api.h"

#include <span>
#include <vector>

namespace tenon::runtime::opencl {

struct DeviceInfo {
  bool offers(std::string_view extension) const;

  cl_device_id id;
  cl_platform_id platformId;
  std::string name, vendor, platform, version, driver;
  std::string board; ///< from AMD's driver, whose `name` is only the architecture, like "gfx1030"
  std::string type;  ///< "gpu", "cpu", "accelerator" or "other"
  std::vector<std::string> extensions; ///< without those that TENON_OPENCL_WITHOUT names
  size_t computeUnits, megahertz, memoryBytes, maxBufferBytes, localMemoryBytes, maxWorkGroup;
  bool hasOwnLocalMemory; ///< and not just a part of its global memory
  bool sharesHostMemory;
  bool canDivideExactly; ///< float32 quotients and roots can be correctly rounded
};

/// At least one. Otherwise the error says whether the loader, a platform or a device is missing.
/// A platform or a device that fails is left out, and its error is added to `faults`.
std::vector<DeviceInfo> findDevices(std::vector<std::string> &faults);
std::vector<DeviceInfo> findDevices();

/// What a module was compiled for. Either may be empty.
struct Preference {
  std::string_view type, name;
};

/// `wanted` is a type, an index, or a part of a device's or its platform's name, in any case. If it
/// is empty, the choice is a device of the preferred name, else one of the preferred type, else a
/// GPU, else the first. Among GPUs, one with memory of its own wins, and then the largest.
const DeviceInfo &chooseDevice(std::span<const DeviceInfo> devices, std::string_view wanted,
                               Preference preferred = {});

} // namespace tenon::runtime::opencl
