// The sizes of a general matrix multiplication (GEMM), which matmuls and convolutions both are.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// `batch` products of A [m, k] by B [k, n].
struct GemmShape {
  static GemmShape of(MatmulOp matmul) {
    ArrayRef<Extent> result = shapeOf(matmul);
    return {productOf(result.drop_back(2)), result.end()[-2], shapeOf(matmul.getLhs()).back(),
            result.back()};
  }

  /// One product for each group. Its rows are the output pixels of all images, K runs over the
  /// window and the group's input channels, and its columns are the group's output channels.
  static GemmShape of(ConvOp conv) {
    ArrayRef<Extent> result = shapeOf(conv);
    auto groups = static_cast<int64_t>(conv.getGroups());
    return {groups, result[0] * productOf(result.drop_front(2)),
            productOf(shapeOf(conv.getWeight()).drop_front()), result[1] / groups};
  }

  Extent batch, m, k, n;
};

} // namespace tenon
