// Fills in the parts of a manifest that do not depend on the device.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

/// The module as a whole. Its variants are still to be added.
manifest::Module describeModule(ArrayRef<Target> targets);

/// The variant that a lowered function becomes. Its kernels are still to be added.
manifest::Variant describeVariant(FuncOp function, const std::map<std::string, int64_t> &dims,
                                  bool hasOpenSizes);

manifest::Kernel describeKernel(Operation *kernel, const KernelCode &code);

} // namespace tenon
