// Elementwise work on a rectangle of tensors in any layouts: maps, epilogues, and staging.
#pragma once

#include "schedules/emit/Buffer.h"

namespace tenon {

/// Gives the vector to store at `point` from the sources' vectors there.
using VectorFunction = function_ref<Expr(ArrayRef<Expr> sources, const Point &point, Lanes lanes)>;

/// One side of a rectangle, whose length may be known only at run time.
struct Side {
  int64_t dimension;
  Index count;
};

/// Buffers that share their indices.
struct Elementwise {
  SmallVector<Buffer, 4> sources;
  Buffer destination;

  /// Straight-line code for a few rows of one vector each.
  void applyTo(const Point &point, Span rows, Lanes lanes, VectorFunction function) const;

  /// Loops over the rectangle at `origin`, with vectors of `width` along the side that suits the
  /// destination, `unroll` at a time.
  void sweep(const Emitter &emitter, const Point &origin, Side rows, Side columns,
             VectorFunction function, int64_t width, int64_t unroll) const;
};

/// Goes through [0, count) in pieces of `size`. What is left of a constant count is one more piece.
/// Of any other it is pieces of `smaller`, and then one whose size is known only at run time.
void forEachPiece(const Emitter &emitter, const Index &count, int64_t size, int64_t smaller,
                  function_ref<void(const Index &start, const Index &size)> body);

/// Copies the first `rows` by `columns` elements of a matrix.
void copyMatrix(const Emitter &emitter, const Buffer &source, const Buffer &destination,
                const Index &rows, const Index &columns);

} // namespace tenon
