// Fills in the parts of a manifest that do not depend on the device.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

/// The ops that launch code, in order: those of a lowered function, and then of those it calls.
SmallVector<Operation *> kernelsOf(FuncOp function);

/// Without variants.
manifest::Module describeModule(ArrayRef<Target> targets);

/// A lowered function, without its kernels.
manifest::Variant describeVariant(FuncOp function, const std::map<std::string, int64_t> &dims,
                                  bool hasOpenSizes);

manifest::Kernel describeKernel(Operation *kernel, const KernelCode &code);

} // namespace tenon
