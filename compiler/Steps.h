// The kernels of a model and their launches, in the order in which the manifest numbers them.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// The ops that launch code, in order: those of `function`, and then of the functions it calls.
SmallVector<Operation *> kernelsOf(FuncOp function);

/// One launch. A kernel has one, or on a GPU perhaps two: see schedules/gpu/Launches.h.
struct KernelStep {
  Operation *kernel;
  bool isSecondLaunch;
};

/// The launches of `kernelsOf(function)`. Expects that their schedules are chosen.
SmallVector<KernelStep> stepsOf(FuncOp function);

} // namespace tenon
