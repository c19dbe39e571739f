// A matmul or a convolution, seen as GEMMs. A convolution's A is never built (an implicit GEMM):
// its rows are the pixels of all images, and K runs over the window and the channels.
#pragma once

#include "schedules/GemmShape.h"
#include "schedules/gpu/WorkGroup.h"

namespace tenon::gpu {

GemmShape gemmOf(Operation *matmulOrConv);

/// A as [M, K], or B transposed, as [N, K].
struct Operand {
  Extent rows;
  int64_t along; ///< the dimension along which memory runs
  Extent run;    ///< the width of a vector along it must divide this
  /// Gives float32 of the lanes' width.
  std::function<Expr(const Point &, Lanes)> load;
};

struct Operands {
  /// Those of one GEMM of the batch.
  Operands(const WorkGroup &kernel, const Index &gemm);

  Operand a, b;
  Epilogue epilogue; ///< of [M, N]
};

} // namespace tenon::gpu
