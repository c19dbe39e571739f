// A block-quantised weight as the B of a GEMM. Its codes become floats in registers, so memory
// moves only the 4 or 8 bits of each.
#pragma once

#include "schedules/gpu/Operands.h"

namespace tenon::gpu {

/// True for a `tenon.block_matmul` that multiplies its input as it is.
bool isPlainBlockMatmul(Operation *op);

/// Of such a kernel. The loads of neighbouring ks repeat one another, and are merged afterwards.
Operand blockWeight(const WorkGroup &kernel);

} // namespace tenon::gpu
