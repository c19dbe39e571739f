#include "runtime/system/MemoryLimit.h"

#include "runtime/system/Cgroups.h"
#include "runtime/system/Descriptor.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <optional>

namespace tenon::runtime {

/// The sum of two fields of a file in /proc that lists kilobytes, if it has the first.
static std::optional<size_t> sumOfFields(const char *path, const char *first, const char *second) {
  char text[4096] = {};
  Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
  if (!file || read(file.get(), text, sizeof text - 1) <= 0 || !strstr(text, first))
    return std::nullopt;
  size_t kilobytes = 0;
  for (const char *name : {first, second})
    if (const char *field = strstr(text, name))
      kilobytes += strtoull(field + strlen(name), nullptr, 10);
  return kilobytes << 10;
}

size_t availableMemory() {
  static const std::optional<size_t> limit =
      cgroupMemory(readFile("/proc/self/cgroup"), "/sys/fs/cgroup");
  size_t available = sumOfFields("/proc/meminfo", "MemAvailable:", "SwapFree:").value_or(SIZE_MAX);
  if (!limit)
    return available;
  size_t held = sumOfFields("/proc/self/status", "RssAnon:", "RssShmem:").value_or(0);
  return std::min(available, *limit - std::min(held, *limit));
}

std::string describeBytes(size_t bytes) {
  auto amount = static_cast<double>(bytes) / 1e6;
  const char *prefix = "MGTPE";
  for (; amount >= 1000; amount /= 1000)
    ++prefix;
  char text[16];
  snprintf(text, sizeof text, "%.1f %cB", amount, *prefix);
  return text;
}

} // namespace tenon::runtime
