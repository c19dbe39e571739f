// The parts of the direct convolution that another algorithm may fall back on.
#pragma once

#include "schedules/cpu/gemm/Gemm.h"

namespace tenon {

/// The convolution as a GEMM of its own elements.
GemmProblem directProblemOf(ConvOp conv);

/// Computes one of the plan's blocks. With open sizes the plan is of all images, and `image` is 0.
void emitDirectBlock(Kernel &kernel, const GemmPlan &plan, const Index &image, const Index &group,
                     const Index &rowBlock, const Index &columnBlock);

} // namespace tenon
