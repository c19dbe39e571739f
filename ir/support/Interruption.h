// How Ctrl-C reaches a step that can take seconds.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

namespace tenon {

/// A long step asks this every so often. Once it is true it stays so, and the step may return at
/// once, unfinished: whoever passed it drops the result.
using ShouldStop = llvm::function_ref<bool()>;

inline bool neverStop() { return false; }

} // namespace tenon
