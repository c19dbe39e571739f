// How Ctrl-C reaches a step that can take seconds.
#pragma once

#include "ir/support/Error.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace tenon {

/// A long step asks this every so often. Once it is true it stays so, and the step may return at
/// once, unfinished: whoever passed it drops the result.
using ShouldStop = llvm::function_ref<bool()>;

inline bool neverStop() { return false; }

/// Asks `shouldStop`, and then runs `step`, which may ask again. Fails as `Fault::Interrupted` if
/// any answer was yes, whatever the unfinished step returned.
Error runInterruptibly(ShouldStop shouldStop, llvm::function_ref<Error(ShouldStop)> step);

} // namespace tenon
