// The tightest limits of a process's cgroups, from its own up to their roots. `membership` is the
// text of /proc/self/cgroup, and `root` where the hierarchies are mounted.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tenon::runtime {

/// In whole CPUs, and at least 1.
std::optional<int> cgroupQuota(std::string_view membership, const std::string &root);

/// In bytes.
std::optional<size_t> cgroupMemory(std::string_view membership, const std::string &root);

} // namespace tenon::runtime
