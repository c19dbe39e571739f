#include "runtime/system/ThreadLimit.h"

#include "runtime/system/Cgroups.h"
#include "runtime/system/Descriptor.h"

#include <algorithm>
#include <array>
#include <sched.h>

namespace tenon::runtime {

int availableThreads() {
  std::array<cpu_set_t, 8> mask{}; // Linux has at most 8,192 CPUs
  int count = 1;
  if (sched_getaffinity(0, sizeof mask, mask.data()) == 0)
    count = CPU_COUNT_S(sizeof mask, mask.data());
  std::optional<int> quota = cgroupQuota(readFile("/proc/self/cgroup"), "/sys/fs/cgroup");
  return std::min(count, quota.value_or(count));
}

} // namespace tenon::runtime
