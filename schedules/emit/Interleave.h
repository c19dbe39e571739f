// A core looks only so far ahead for work. A long chain of dependent operations, such as that of an
// exponential, fills its window and leaves its units idle, unless other chains are woven into it.
#pragma once

#include "schedules/emit/Emitter.h"

namespace tenon {

/// Calls `emitChain` for each of [0, count), and then puts the operations in turns: the first of
/// each chain, the second of each, and so on. No chain may use a value that another has made. If
/// any touches memory, the order stays as it was.
void interleave(const Emitter &emitter, int64_t count, function_ref<void(int64_t)> emitChain);

} // namespace tenon
