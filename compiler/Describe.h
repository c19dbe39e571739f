// Fills in the parts of a manifest that do not depend on the device.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

/// The ops of a lowered function that launch code, in order.
SmallVector<Operation *> kernelsOf(FuncOp function);

/// Without variants.
manifest::Module describeModule(ArrayRef<Target> targets);

/// A lowered function, without its kernels.
manifest::Variant describeVariant(FuncOp function, const std::map<std::string, int64_t> &dims);

manifest::Kernel describeKernel(Operation *kernel, const KernelCode &code);

} // namespace tenon
