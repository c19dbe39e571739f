// The inputs that candidates and whole models are measured on.
#pragma once

#include "autotune/tasks/Sizes.h"
#include "ir/Ops.h"
#include "ir/support/Error.h"

namespace tenon::autotune {

using Inputs = std::map<std::string, ConstantInput>;

/// Fails unless each of `given` is an input of `function`, with its type and shape.
Error checkInputs(FuncOp function, const Inputs &given);

/// A case of runner/Protocol.h for each of `sizes`. Those not `given` are seeded and valid for the
/// function: indices are in range, and masks hide nothing.
std::string makeInputs(FuncOp function, const Inputs &given, ArrayRef<Sizes> sizes);

} // namespace tenon::autotune
