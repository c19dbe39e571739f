// Finds the kernels that can run the same code. Their symbols may differ: a detector, for one,
// repeats the same kernels for each class, each time with a count of its own.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

/// Equal for two kernels of one target only if they can share their code.
std::string codeKeyOf(Operation *kernel);

/// `extent`, with each of the symbols `from` replaced by the one at its place in `to`.
Extent renameSymbols(Extent extent, ArrayRef<Extent> from, ArrayRef<Extent> to);

/// `code`, which was generated for a kernel with the same key, in the symbols of `kernel`.
KernelCode inSymbolsOf(Operation *kernel, KernelCode code);

} // namespace tenon
