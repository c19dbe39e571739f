// Where each element of a tensor lies in its buffer, and how views change that.
#pragma once

#include "ir/Ops.h"

#include <optional>
#include <string>

namespace tenon {

/// One tiling level of a dimension. An index along the dimension is written in mixed radix, with
/// one digit for each factor, and adding 1 to that digit moves `stride` elements through memory.
struct Factor {
  Extent extent;
  Extent stride;

  /// The stride of a digit that would lie just outside of this one.
  Extent span() const { return extent * stride; }

  /// From the first value of the digit to the last, in elements.
  Extent reach() const { return span() - stride; }

  bool operator==(const Factor &) const = default;
};

/// A dimension's factors, outermost first, in canonical form: none has extent 1, and no two
/// neighbours are contiguous, since those are merged. A dimension that is not tiled has one.
using Factors = SmallVector<Factor, 2>;

/// Orders strides as they are when no open extent is 0 or 1, and those of 0 last.
int64_t orderOf(Extent stride);

/// Maps an index to `offset` plus the sum of digit times stride. That covers plain, transposed,
/// sliced, broadcast (stride 0) and blocked tensors, so most views cost nothing.
///
/// Prints as, for 32 channels in blocks of 8 over 3 pixels, "[4:24 8:1][3:8]+0".
struct Layout {
  SmallVector<Factors, 4> dimensions;
  Extent offset = 0;

  /// Row-major.
  static Layout plain(ArrayRef<Extent> shape);

  /// Row-major, except that dimension `inner` is tiled by `block`. The position within a block is
  /// innermost, and the number of the block comes just before dimension `outerAt`: NCHW8c is
  /// `blocked(shape, 1, 8, 1)`. If `block` is 0 or does not divide the dimension, the whole
  /// dimension is innermost, as in NHWC.
  static Layout blocked(ArrayRef<Extent> shape, int64_t inner, Extent block, int64_t outerAt);

  std::string str() const;
  bool operator==(const Layout &) const = default;

  Shape shape() const;
  Extent offsetOf(ArrayRef<Extent> index) const;

  /// Whether no extent, stride or offset is open.
  bool isFixed() const;

  /// The dimension whose neighbours are adjacent in memory, if there is one.
  std::optional<int64_t> innerDimension() const;

  /// How many elements along `dimension` are adjacent in memory; 1 unless it is the inner one.
  Extent runAlong(int64_t dimension) const;

  /// True if the elements do not vary along `dimension`.
  bool isUniformAlong(int64_t dimension) const;

  /// How many distinct elements there are.
  Extent footprint() const;

  /// The same order of factors with no gaps, repeats or offset: the layout for a result that is
  /// computed from this tensor.
  Layout compacted() const;

  Layout transposed(ArrayRef<int64_t> permutation) const;
  Layout broadcast(ArrayRef<Extent> shape) const;

  /// These two are null if the view does not line up with the factors, as when a transposed 2x3
  /// matrix is reshaped to 2x3. Such a view needs a copy.
  std::optional<Layout> reshaped(ArrayRef<Extent> shape) const;
  std::optional<Layout> sliced(ArrayRef<Extent> starts, ArrayRef<int64_t> steps,
                               ArrayRef<Extent> shape) const;

  /// The layout of the result of `view`, whose input has this one.
  std::optional<Layout> through(Operation *view) const;

  /// The layout that the input of `view` needs for its result to have this one.
  std::optional<Layout> before(Operation *view) const;
};

/// The tensor that `value` is a view of, which may be itself.
Value rootOf(Value value);

/// The views between `value` and its root, the one on the root first.
SmallVector<Operation *> viewsOf(Value value);

/// The layout of `value`, given that of its root, unless a view in between needs a copy.
std::optional<Layout> layoutFromRoot(Value value, const Layout &root);

/// The layout of `value` if its root is plain.
std::optional<Layout> layoutFromPlainRoot(Value value);

/// The layout that a tensor needs for `views` of it to have `layout`. Null if there is none, or if
/// one of the views is a slice or a broadcast.
std::optional<Layout> layoutBefore(ArrayRef<Operation *> views, const Layout &layout);

} // namespace tenon
