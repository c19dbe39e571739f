#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace tenon::runtime {

/// `gettid`, which glibc has only since 2.30.
inline pid_t threadId() { return static_cast<pid_t>(syscall(SYS_gettid)); }

} // namespace tenon::runtime
