// A tensor in memory. Every access works under every layout, and is fast where the layout allows:
// that is what lets a kernel take whatever its neighbours leave.
#pragma once

#include "ir/Layout.h"
#include "schedules/emit/Emitter.h"

namespace tenon {

class RunningRange;

/// `count` elements along `dimension`, `step` apart, in the first lanes of a vector of `width`.
struct Lanes {
  int64_t dimension;
  int64_t count;
  int64_t width;
  int64_t step = 1;
  /// At the end of an open dimension: how many of the `count` lanes exist, which is at least 1.
  /// Nothing past them is read or written.
  std::optional<Index> active;

  /// The first `active` lanes of a vector, with a mask only if that is not known at compile time.
  static Lanes upTo(int64_t dimension, const Index &active, int64_t width) {
    if (active.isConstant())
      return {dimension, active.fixed(), width};
    return {dimension, width, width, 1, active};
  }

  Index used() const { return active.value_or(count); }
};

inline const Lanes oneLane{0, 1, 1};

/// `count` positions along `dimension`.
struct Span {
  int64_t dimension;
  int64_t count;
};

/// Elements up to this far apart are picked out of whole vectors, and others loaded one by one.
inline constexpr int64_t widestShuffledStride = 4;

class Buffer {
public:
  /// The layout's offset is ignored: `pointer` is the first element's.
  Buffer(const Emitter &emitter, Value pointer, Type element, Layout layout);

  const Layout &layout() const { return layout_; }
  Type element() const { return element_; }
  Extent extent(int64_t dimension) const { return layout_.shape()[dimension]; }

  /// The slice at `index` along `dimension`, which it then lacks: `x[:, index]` in NumPy.
  Buffer fixed(int64_t dimension, const Index &index) const;
  /// The same for the first dimensions: `x[i, j]`.
  Buffer fixed(ArrayRef<Index> indices) const;
  /// The part from `start` on along `dimension`: `x[:, start:]`.
  Buffer from(int64_t dimension, const Index &start) const;
  /// The same first element under another layout.
  Buffer viewed(Layout layout) const;
  Buffer transposed(ArrayRef<int64_t> permutation) const;
  /// The same buffer, but each store through it or its views also updates the minimum and maximum
  /// that `range` keeps.
  Buffer widening(const RunningRange &range) const;

  Expr load(const Point &point) const;
  void store(Expr value, const Point &point) const;

  /// Lanes past the count hold 0, and an element that the lanes share comes back as a scalar.
  Expr load(const Point &point, Lanes lanes) const;
  void store(Expr value, const Point &point, Lanes lanes) const;

  /// True if `lanes` lie close enough together, at any point, for vector loads to fetch them.
  bool loadsWhole(Lanes lanes) const;

  /// True if memory runs along `rows` rather than along the lanes.
  bool isAcross(int64_t rows, int64_t lanes) const;

  /// One vector for each of `rows`. Up to four at once are transposed in registers if need be.
  Values load(const Point &point, Span rows, Lanes lanes) const;
  void store(ArrayRef<Expr> values, const Point &point, int64_t rows, Lanes lanes) const;

  /// Starts to fetch what lies `distance` elements past `point`, which may be past the end.
  void prefetch(const Point &point, const Index &distance) const;

private:
  Index offsetAlong(int64_t dimension, const Index &index) const;
  Index offsetOf(const Point &point) const;
  Value address(const Index &offset) const;

  /// The distance in memory from each of `lanes` to the next, if it is the same for all.
  std::optional<Extent> strideAt(const Point &point, Lanes lanes) const;
  Expr loadContiguous(const Index &offset, int64_t count, int64_t width) const;
  Expr loadStrided(const Index &offset, int64_t stride, Lanes lanes) const;
  Expr loadMasked(const Point &point, const Lanes &lanes) const;
  void storeMasked(Expr value, const Point &point, const Lanes &lanes) const;
  bool transposesAt(const Point &point, Span rows, Lanes lanes) const;

  const Emitter *emitter_;
  Value pointer_;
  Type element_;
  Layout layout_;
  Index base_;
  Point origin_;
  const RunningRange *range_ = nullptr;
};

} // namespace tenon
