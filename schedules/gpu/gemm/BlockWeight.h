// A block-quantised weight as the B of a GEMM. Its codes become floats in registers, so memory
// moves only the 4 or 8 bits of each.
#pragma once

#include "schedules/gpu/gemm/Operands.h"

namespace tenon::gpu {

/// True for a `tenon.block_matmul` with no prologue, whose activations stay float32.
bool isPlainBlockMatmul(Operation *op);

/// The B of such a kernel. Neighbouring ks emit loads of the same word, which common subexpression
/// elimination merges.
Operand blockWeight(const WorkGroup &kernel);

} // namespace tenon::gpu
