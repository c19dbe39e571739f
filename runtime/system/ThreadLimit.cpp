#include "runtime/system/ThreadLimit.h"

#include "runtime/system/Descriptor.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <sched.h>

namespace tenon::runtime {

/// Takes the text up to the next `separator` off `rest`.
static std::string_view takeField(std::string_view &rest, char separator) {
  std::string_view field = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  return field;
}

static std::optional<int> quotaIn(const std::string &folder) {
  std::string text = readFile(folder + "/cpu.max");
  if (text.empty())
    text = readFile(folder + "/cpu.cfs_quota_us") + " " + readFile(folder + "/cpu.cfs_period_us");
  char *rest;
  long long quota = strtoll(text.c_str(), &rest, 10);
  long long period = strtoll(rest, nullptr, 10);
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return std::clamp<long long>(quota / period, 1, INT_MAX);
}

std::optional<int> cgroupQuota(std::string_view membership, const std::string &root) {
  std::optional<int> tightest;
  while (!membership.empty()) {
    std::string_view path = takeField(membership, '\n');
    takeField(path, ':');
    std::string controllers(takeField(path, ':'));
    bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    std::string folder = unified ? root : root + "/cpu";
    do {
      folder.append("/").append(takeField(path, '/'));
      if (std::optional<int> quota = quotaIn(folder))
        tightest = std::min(*quota, tightest.value_or(INT_MAX));
    } while (!path.empty());
  }
  return tightest;
}

int availableThreads() {
  std::array<cpu_set_t, 8> mask{}; // Linux has at most 8,192 CPUs
  int count = 1;
  if (sched_getaffinity(0, sizeof mask, mask.data()) == 0)
    count = CPU_COUNT_S(sizeof mask, mask.data());
  std::optional<int> quota = cgroupQuota(readFile("/proc/self/cgroup"), "/sys/fs/cgroup");
  return std::min(count, quota.value_or(count));
}

} // namespace tenon::runtime
