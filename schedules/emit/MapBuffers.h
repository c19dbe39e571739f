// The body of a map or a program, joined to its kernel's arguments.
#pragma once

#include "schedules/emit/Kernel.h"

namespace tenon {

/// A map's inputs and result, with at least two dimensions. Where its body does not ask for its
/// position, dimensions are reordered and merged into the longest runs of memory that all share.
class MapBuffers {
public:
  explicit MapBuffers(const Kernel &kernel);

  /// The body, as a `VectorFunction`.
  Expr operator()(ArrayRef<Expr> elements, const Point &point, Lanes lanes) const;

  /// False if lanes along `dimension` could take different paths through the body.
  bool isVectorizableAlong(int64_t dimension) const;

  Elementwise buffers;
  int64_t across; ///< the result's inner dimension
  int64_t down;   ///< the inner dimension of a transposed input, or else the result's next

private:
  const Kernel &kernel_;
  ArrayRef<Buffer> tables_;
};

/// Emits the body of a map or a program for one position.
void emitPosition(const Kernel &kernel, const Point &point);

/// The dimensions, the one with the largest stride first.
SmallVector<int64_t> memoryOrder(const Layout &layout);

} // namespace tenon
