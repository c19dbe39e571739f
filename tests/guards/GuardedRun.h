// Runs generated code so that a load or a store outside any one buffer faults.
#pragma once

#include "ir/Ops.h"
#include "ir/support/Error.h"
#include "ir/target/Target.h"

namespace tenon::testing {

/// The bytes of each input, or of each output.
using Contents = std::vector<std::string>;

using Shapes = std::vector<std::vector<int64_t>>;

/// Runs the module in `descriptor`, whose one variant is the lowered `function`. For each step,
/// every operand, weight and result, and the scratch, moves to pages of its own: first against the
/// guard below it, and then against the one above. Operands and weights are read-only, and scratch
/// holds NaNs before each task. The second run takes the tasks backwards, and must give the same.
///
/// A module with open sizes needs the inputs' `shapes`. Each arena that it reserves is just as
/// large as it asks, holds NaNs, and lies elsewhere than before.
Expected<Contents> runGuarded(FuncOp function, const Target &target, int descriptor,
                              const Contents &inputs, const Shapes &shapes);

} // namespace tenon::testing
