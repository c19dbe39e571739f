// Which kernels can run the same code. They may do so with different symbols, as do the many
// selections that follow a detector's classes.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

/// Equal for two kernels of one target only if they can share their code.
std::string codeKeyOf(Operation *kernel);

/// `extent`, with each of the symbols `from` replaced by the one at its place in `to`.
Extent renamed(Extent extent, ArrayRef<Extent> from, ArrayRef<Extent> to);

/// `code`, which was generated for a kernel with the same key, in the symbols of `kernel`.
KernelCode inSymbolsOf(Operation *kernel, KernelCode code);

} // namespace tenon
