// A matmul or a convolution, seen as products of matrices. A convolution's left matrix is never
// built: its rows are the pixels of all images, and its depth runs over window and channels.
#pragma once

#include "schedules/gpu/WorkGroup.h"

namespace tenon::gpu {

/// `batch` products of [rows, depth] by [depth, columns]. A convolution has one for each group.
struct GemmShape {
  explicit GemmShape(Operation *op);
  int64_t batch;
  Extent rows, depth, columns;
};

/// One side of a product as [lines, depth], where a line is a row or a column of the result.
struct Operand {
  Extent lines;
  int64_t along; ///< the dimension along which memory runs
  Extent run;    ///< a vector along it must divide this
  /// Gives float32 of the lanes' width.
  std::function<Expr(const Point &, Lanes)> load;
};

struct Operands {
  /// Those of product number `product`.
  Operands(const WorkGroup &kernel, const Index &product);

  Operand left, right;
  Epilogue epilogue; ///< of [rows, columns]
};

} // namespace tenon::gpu
