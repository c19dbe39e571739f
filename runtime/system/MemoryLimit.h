// How much more memory this process can use. Linux promises more than it has, and kills the process
// that touches too much, so the success of an allocation says little.
#pragma once

#include <cstddef>
#include <string>

namespace tenon::runtime {

/// What the machine has available, with swap, or what the cgroup's limit leaves if that is less.
/// Only the first call allocates.
size_t availableMemory();

/// As "1.5 GB".
std::string describeBytes(size_t bytes);

} // namespace tenon::runtime
