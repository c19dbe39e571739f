// Fills in the parts of a manifest that do not depend on the device.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

/// The ops that launch code, in order: those of a lowered function, and then of those it calls.
SmallVector<Operation *> kernelsOf(FuncOp function);

/// One launch. A kernel has one, or on a GPU perhaps two: see schedules/gpu/Launches.h.
struct KernelStep {
  Operation *kernel;
  bool isSecondLaunch;
};

/// Those of `kernelsOf`, as the manifest numbers them. Expects choices.
SmallVector<KernelStep> stepsOf(FuncOp function);

/// Without variants.
manifest::Module describeModule(ArrayRef<Target> targets);

/// A lowered function, without its kernels.
manifest::Variant describeVariant(FuncOp function, const std::map<std::string, int64_t> &dims,
                                  bool hasOpenSizes);

manifest::Kernel describeKernel(Operation *kernel, const KernelCode &code);

} // namespace tenon
