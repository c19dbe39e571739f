// How many threads this process can keep busy.
#pragma once

namespace tenon::runtime {

/// The CPUs in this thread's affinity mask, or the cgroup's quota if that is less.
int availableThreads();

} // namespace tenon::runtime
