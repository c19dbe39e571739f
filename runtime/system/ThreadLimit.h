// How many threads this process can keep busy.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tenon::runtime {

/// The CPUs in this thread's affinity mask, or the cgroup's quota if that is less.
int availableThreads();

/// The tightest quota, in whole CPUs and at least 1, from the process's cgroups up to their roots.
/// `membership` is the text of /proc/self/cgroup, and `root` where the hierarchies are mounted.
std::optional<int> cgroupQuota(std::string_view membership, const std::string &root);

} // namespace tenon::runtime
