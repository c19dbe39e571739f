// Lays out the constants that loop nests read, so that no run has to copy or transpose them.
#pragma once

#include "ir/Ops.h"
#include "ir/target/Target.h"

namespace tenon {

/// Expects schedules. Each constant that a nest's vectors run along becomes a view of one that is
/// stored in panels as wide as the register tile. Any other constant input of a compute becomes
/// row-major, if its rows do not lie along memory.
void packComputeConstants(FuncOp function, const Target &target);

} // namespace tenon
