// A matmul or a convolution, seen as GEMMs. A convolution's A is never built (an implicit GEMM):
// its rows are the pixels of all images, and K runs over the window and the channels.
#pragma once

#include "ir/weights/Packing.h"
#include "schedules/GemmShape.h"
#include "schedules/gpu/WorkGroup.h"

namespace tenon::gpu {

GemmShape gemmOf(Operation *product);

/// A as [M, K], or B transposed, as [N, K].
struct Operand {
  Extent rows, k;
  int64_t innerDimension; ///< the one that is contiguous in memory: 0 for the rows, 1 for K
  Extent run; ///< elements that are contiguous along it; a vector's width must divide this
  /// Loads a vector, converted to the type that the kernel multiplies in.
  std::function<Expr(const Point &, Lanes)> load;
};

/// The last two dimensions of `tensor`, at one position of the others.
Buffer matrixOf(const Kernel &kernel, const Buffer &tensor, const Index &position);

/// The first `rows` of `matrix`, which is the kernel's operand number `operand`.
Operand matrixOperand(const Kernel &kernel, int64_t operand, const Buffer &matrix, Extent rows,
                      Narrowing narrowing = {});

struct Operands {
  /// The operands of GEMM number `gemm` of the batch, or of that group of a convolution.
  Operands(const WorkGroup &kernel, const Index &gemm);

  Operand a, b;
  Epilogue epilogue; ///< of [M, N]
};

} // namespace tenon::gpu
