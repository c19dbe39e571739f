// Splits a long host program into functions, since LLVM's time grows faster than a function's
// length.
#pragma once

#include "ir/Ops.h"

namespace tenon {

inline constexpr size_t launchesPerFunction = 64;

/// Moves each `launchesPerFunction` launches that follow one another to a function of their own.
void outlineLaunches(FuncOp entry);

} // namespace tenon
