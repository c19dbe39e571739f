// The loop nest of one task of a dense GEMM.
#pragma once

#include "schedules/cpu/gemm/Gemm.h"

namespace tenon {

struct GemmOperands {
  Buffer a;           ///< [m, k]
  Buffer b;           ///< [k, n]; or, if it is a packed weight, the whole of that
  Index packedMatrix; ///< which of a packed weight's matrices to take
  Epilogue epilogue;  ///< of [m, n]
};

/// Computes the plan's row tiles and panels whose numbers are in the two ranges.
void emitGemmBlock(Kernel &kernel, const GemmPlan &plan, const GemmOperands &operands,
                   const Range &rowTiles, const Range &panels);

/// How the kernel's weight is stored, if it is packed in panels.
std::optional<Narrowing> packedNarrowingOf(const Kernel &kernel);

/// For a register tile that also stages B as it goes. With a longer round LLVM spills accumulators.
inline constexpr int64_t stagingUnroll = 2;

} // namespace tenon
