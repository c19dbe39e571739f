#include "runtime/opencl/Discovery.h"

#include "runtime/Error.h"

#include <CL/cl_ext.h>
#include <algorithm>
#include <array>
#include <cstdlib>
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

std::vector<std::string> wordsOf(std::string_view text) {
  std::vector<std::string> words;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(" ,", start), text.size());
    if (end > start)
      words.emplace_back(text.substr(start, end - start));
  }
  return words;
}

std::vector<std::string> extensionsOf(cl_device_id id) {
  std::vector<std::string> names =
      wordsOf(queryText(api().GetDeviceInfo, id, CL_DEVICE_EXTENSIONS));
  if (const char *unwanted = secure_getenv("TENON_OPENCL_WITHOUT"))
    for (const std::string &name : wordsOf(unwanted))
      std::erase(names, name);
  return names;
}

std::string boardOf(cl_device_id id) try {
  constexpr cl_device_info boardNameAmd = 0x4038;
  return queryText(api().GetDeviceInfo, id, boardNameAmd);
} catch (const Error &) {
  return ""; // Other drivers know no such query.
}

DeviceInfo describe(cl_platform_id platform, cl_device_id id) {
  auto get = api().GetDeviceInfo;
  // OpenCL 2.0 deprecated this query, so it may fail.
  cl_bool isUnified = CL_FALSE;
  get(id, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof isUnified, &isUnified, nullptr);
  auto floats = query<cl_device_fp_config>(get, id, CL_DEVICE_SINGLE_FP_CONFIG);
  return {.id = id,
          .platformId = platform,
          .name = queryText(get, id, CL_DEVICE_NAME),
          .vendor = queryText(get, id, CL_DEVICE_VENDOR),
          .platform = queryText(api().GetPlatformInfo, platform, CL_PLATFORM_NAME),
          .version = queryText(get, id, CL_DEVICE_VERSION),
          .driver = queryText(get, id, CL_DRIVER_VERSION),
          .board = boardOf(id),
          .type = typeName(query<cl_device_type>(get, id, CL_DEVICE_TYPE)),
          .extensions = extensionsOf(id),
          .computeUnits = query<cl_uint>(get, id, CL_DEVICE_MAX_COMPUTE_UNITS),
          .megahertz = query<cl_uint>(get, id, CL_DEVICE_MAX_CLOCK_FREQUENCY),
          .memoryBytes = query<cl_ulong>(get, id, CL_DEVICE_GLOBAL_MEM_SIZE),
          .maxBufferBytes = query<cl_ulong>(get, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          .localMemoryBytes = query<cl_ulong>(get, id, CL_DEVICE_LOCAL_MEM_SIZE),
          .maxWorkGroup = query<size_t>(get, id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
          .hasOwnLocalMemory = query<cl_uint>(get, id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL,
          .sharesHostMemory = isUnified != CL_FALSE,
          .canDivideExactly = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0};
}

/// For a message. A platform that is broken may not even give its name.
std::string quotedName(cl_platform_id platform) try {
  return quote(queryText(api().GetPlatformInfo, platform, CL_PLATFORM_NAME));
} catch (const Error &) {
  return "a platform with no name";
}

void addDevices(cl_platform_id platform, std::vector<DeviceInfo> &devices,
                std::vector<std::string> &faults) {
  auto attempt = [&](auto work) {
    try {
      work();
    } catch (const Error &error) {
      faults.push_back(concat(quotedName(platform), ": ", error.what()));
    }
  };
  auto list = [&](cl_uint room, cl_device_id *ids, cl_uint *count) {
    return api().GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, ids, count);
  };
  attempt([&] {
    for (cl_device_id id : enumerate<cl_device_id>(list, CL_DEVICE_NOT_FOUND, "list its devices"))
      attempt([&] { devices.push_back(describe(platform, id)); });
  });
}

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char &letter : lower)
    if (letter >= 'A' && letter <= 'Z')
      letter += 'a' - 'A';
  return lower;
}

/// `key` is in lower case.
bool isNamed(const DeviceInfo &device, std::string_view key) {
  return lowerCase(concat(device.name, "\n", device.board, "\n", device.platform)).find(key) !=
         std::string::npos;
}

/// Of two devices, the one with the greater merit is chosen, or else the earlier.
std::array<size_t, 7> meritOf(const DeviceInfo &device, Preference preferred) {
  bool isGpu = device.type == "gpu";
  // Mesa's old driver, Clover, offers GPUs for which it cannot build OpenCL C 1.2.
  return {!device.version.starts_with("OpenCL 1.1"),
          device.name == preferred.name,
          isNamed(device, lowerCase(preferred.name)),
          device.type == preferred.type,
          isGpu,
          isGpu && !device.sharesHostMemory,
          isGpu ? device.computeUnits * device.megahertz : 0};
}

} // namespace

bool DeviceInfo::offers(std::string_view extension) const {
  return std::ranges::find(extensions, extension) != extensions.end();
}

std::vector<DeviceInfo> findDevices(std::vector<std::string> &faults) {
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
  for (cl_platform_id platform : platforms)
    addDevices(platform, devices, faults);
  if (devices.empty())
    fail(TENON_UNSUPPORTED, "there is no OpenCL device: none is offered by ",
         join(platforms, " or ", quotedName),
         join(faults, "", [](const std::string &fault) { return concat("\n  ", fault); }));
  return devices;
}

std::vector<DeviceInfo> findDevices() {
  std::vector<std::string> faults;
  return findDevices(faults);
}

const DeviceInfo &chooseDevice(std::span<const DeviceInfo> devices, std::string_view wanted,
                               Preference preferred) {
  std::string key = lowerCase(wanted);
  bool isType = key == "gpu" || key == "cpu" || key == "accelerator";
  bool isIndex = key.size() < 3 && key.find_first_not_of("0123456789") == std::string::npos;
  auto indexOf = [&](const DeviceInfo &device) { return &device - devices.data(); };
  auto isWanted = [&](const DeviceInfo &device) {
    return isType    ? device.type == key
           : isIndex ? concat(indexOf(device)) == key
                     : isNamed(device, key);
  };
  const DeviceInfo *best = nullptr;
  for (const DeviceInfo &device : devices)
    if ((key.empty() || isWanted(device)) &&
        (!best || meritOf(device, preferred) > meritOf(*best, preferred)))
      best = &device;
  if (!best)
    fail(TENON_UNSUPPORTED, "no OpenCL device matches ", quote(wanted), "; the devices are:\n  ",
         join(devices, "\n  ", [&](const DeviceInfo &device) {
           return concat(indexOf(device), ": ", device.name, " (", device.type, ", ",
                         device.platform, ")");
         }));
  return *best;
}

} // namespace tenon::runtime::opencl
