// Weights that are stored in a narrow type, and made float32 again inside the kernel.
#pragma once

#include "ir/builders/Expr.h"
#include "ir/target/Target.h"
#include "ir/weights/Packing.h"

namespace tenon {

/// The narrowest storage for a kernel's weight that the target can widen.
Narrowing narrowingFor(Operation *kernel, const Target &target);

/// The values that a vector of stored weights stands for.
Expr widen(Expr stored, Narrowing narrowing);

} // namespace tenon
