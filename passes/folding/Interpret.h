// Runs the scalar body of a map or a program on constants, many elements at a time.
#pragma once

#include "ir/support/Error.h"
#include "ir/support/Interruption.h"
#include "ir/weights/Constants.h"

namespace tenon {

/// How much more may be computed.
struct EvaluationBudget {
  int64_t work;  ///< scalar ops
  int64_t bytes; ///< of results
  ShouldStop shouldStop;
};

/// Runs the body of `op` at each point of `domain`, and fills the row-major `results`. For a map,
/// `domain` may be 1 where the result does not vary.
///
/// Each scalar op on each element takes one from the budget's work. Fails when that runs out or
/// is stopped, or with the message of a check that does not hold.
Error interpret(Operation *op, ArrayRef<Extent> domain, ArrayRef<ConstantView> operands,
                ArrayRef<char *> results, EvaluationBudget &budget);

} // namespace tenon
