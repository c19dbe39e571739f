// Runs the scalar body of a map or a program on constants, many elements at a time.
#pragma once

#include "ir/Constants.h"
#include "ir/Error.h"

namespace tenon {

/// Runs the body of `op` at each point of `domain`, and fills the row-major `results`. For a map,
/// `domain` may be 1 where the result does not vary.
///
/// Each scalar op on each element takes one from `budget`. Fails when that runs out, or with the
/// message of a check that does not hold.
Error interpret(Operation *op, ArrayRef<Extent> domain, ArrayRef<ConstantView> operands,
                ArrayRef<char *> results, int64_t &budget);

} // namespace tenon
