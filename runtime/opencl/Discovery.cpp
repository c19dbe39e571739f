#include "runtime/opencl/Discovery.h"

#include "runtime/Error.h"

#include <CL/cl_ext.h>
#include <algorithm>
#include <mutex>

namespace tenon::runtime::opencl {
namespace {

/// Calls a function that first counts its results and then gives them.
template <typename Item, typename List>
std::vector<Item> enumerate(List list, cl_int whenEmpty, std::string_view action) {
  cl_uint count = 0;
  cl_int code = list(0, nullptr, &count);
  if (code == whenEmpty || (code == CL_SUCCESS && count == 0))
    return {};
  check(code, action);
  std::vector<Item> items(count);
  check(list(count, items.data(), nullptr), action);
  return items;
}

std::string typeName(cl_device_type type) {
  return type & CL_DEVICE_TYPE_GPU           ? "gpu"
         : type & CL_DEVICE_TYPE_CPU         ? "cpu"
         : type & CL_DEVICE_TYPE_ACCELERATOR ? "accelerator"
                                             : "other";
}

DeviceInfo describe(cl_platform_id platform, cl_device_id id) {
  auto get = api().GetDeviceInfo;
  return {.id = id,
          .platformId = platform,
          .name = queryText(get, id, CL_DEVICE_NAME),
          .vendor = queryText(get, id, CL_DEVICE_VENDOR),
          .platform = queryText(api().GetPlatformInfo, platform, CL_PLATFORM_NAME),
          .version = queryText(get, id, CL_DEVICE_VERSION),
          .driver = queryText(get, id, CL_DRIVER_VERSION),
          .type = typeName(query<cl_device_type>(get, id, CL_DEVICE_TYPE)),
          .extensions = queryText(get, id, CL_DEVICE_EXTENSIONS),
          .computeUnits = query<cl_uint>(get, id, CL_DEVICE_MAX_COMPUTE_UNITS),
          .memoryBytes = query<cl_ulong>(get, id, CL_DEVICE_GLOBAL_MEM_SIZE),
          .maxBufferBytes = query<cl_ulong>(get, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          .localMemoryBytes = query<cl_ulong>(get, id, CL_DEVICE_LOCAL_MEM_SIZE),
          .maxWorkGroup = query<size_t>(get, id, CL_DEVICE_MAX_WORK_GROUP_SIZE)};
}

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char &letter : lower)
    if (letter >= 'A' && letter <= 'Z')
      letter += 'a' - 'A';
  return lower;
}

} // namespace

std::vector<DeviceInfo> findDevices() {
  const Api &functions = api();
  // Some drivers, PoCL among them, show no device to a thread while another initialises them.
  static std::mutex mutex;
  std::lock_guard lock(mutex);

  auto platforms = enumerate<cl_platform_id>(functions.GetPlatformIDs, CL_PLATFORM_NOT_FOUND_KHR,
                                             "list its platforms");
  if (platforms.empty())
    fail(TENON_UNSUPPORTED, "there is no OpenCL platform: the loader finds no driver; install "
                            "your GPU's, or pocl-opencl-icd for the CPU");
  std::vector<DeviceInfo> devices;
  for (cl_platform_id platform : platforms) {
    auto list = [&](cl_uint room, cl_device_id *ids, cl_uint *count) {
      return functions.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, ids, count);
    };
    for (cl_device_id id : enumerate<cl_device_id>(list, CL_DEVICE_NOT_FOUND, "list its devices"))
      devices.push_back(describe(platform, id));
  }
  if (devices.empty())
    fail(TENON_UNSUPPORTED, "there is no OpenCL device: none is offered by ",
         join(platforms, " or ", [&](cl_platform_id platform) {
           return quote(queryText(functions.GetPlatformInfo, platform, CL_PLATFORM_NAME));
         }));
  return devices;
}

const DeviceInfo &chooseDevice(std::span<const DeviceInfo> devices, std::string_view wanted,
                               std::string_view preferred) {
  if (wanted.empty()) {
    for (std::string_view type : {preferred, std::string_view("gpu")})
      if (auto found = std::ranges::find(devices, type, &DeviceInfo::type); found != devices.end())
        return *found;
    return devices.front();
  }

  std::string key = lowerCase(wanted);
  bool isType = key == "gpu" || key == "cpu" || key == "accelerator";
  bool isIndex = key.size() < 3 && key.find_first_not_of("0123456789") == std::string::npos;
  auto indexOf = [&](const DeviceInfo &device) { return &device - devices.data(); };
  for (const DeviceInfo &device : devices)
    if (isType    ? device.type == key
        : isIndex ? concat(indexOf(device)) == key
                  : lowerCase(device.name + "\n" + device.platform).find(key) != std::string::npos)
      return device;
  fail(TENON_UNSUPPORTED, "no OpenCL device matches ", quote(wanted), "; the devices are:\n  ",
       join(devices, "\n  ", [&](const DeviceInfo &device) {
         return concat(indexOf(device), ": ", device.name, " (", device.type, ", ", device.platform,
                       ")");
       }));
}

} // namespace tenon::runtime::opencl
