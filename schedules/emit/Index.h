// Index arithmetic that is kept as a formula until it is needed, so that the parts of an address
// that are constant, aligned or in range are known to be.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// An affine expression: `constant` plus multiples of i64 SSA values, each with known bounds. The
/// constant, the multiples and the bounds may be open.
struct Index {
  struct Term {
    Value value;
    Extent scale;
    Extent low, high; ///< of `value`, inclusive
  };

  Index(int64_t constant = 0) : constant(constant) {}
  Index(Extent extent) : constant(extent) {}
  static Index of(Value value, Extent low, Extent high);

  /// Whether its number is known at compile time, and that number.
  bool isConstant() const { return terms.empty() && constant.isFixed(); }
  int64_t fixed() const;

  Extent low() const;
  Extent high() const;

  /// True if this and the `count` - 1 after it are sure to lie in one aligned run of `run`.
  bool staysInRun(int64_t count, Extent run) const;

  /// Declared here, so that it is no candidate for the product of two extents.
  friend Index operator*(Index a, Extent factor);

  SmallVector<Term, 3> terms;
  Extent constant;
};

Index operator+(Index a, const Index &b);
Index operator-(const Index &a, const Index &b);

/// A position in a tensor.
using Point = SmallVector<Index, 4>;

/// `point`, moved by `steps` along `dimension`.
Point moved(Point point, int64_t dimension, const Index &steps);

/// [begin, end).
struct Range {
  Range(int64_t count) : end(count) {}
  Range(Extent extent) : end(extent) {}
  Range(Index begin, Index end) : begin(std::move(begin)), end(std::move(end)) {}
  Index begin, end;
};

/// An extent cut into pieces whose sizes are known at compile time. A fixed extent has pieces of at
/// most two sizes, so code is emitted at most twice. An open one has code for every size up to the
/// largest, of which one is picked at run time: cut it only into small pieces, such as the rows of
/// a register tile.
struct Chunks {
  /// Pieces of `size`, and then what is left.
  static Chunks fixed(Extent extent, Extent size);
  /// As few pieces of at most `size` as can be, with sizes that differ by at most 1.
  static Chunks even(Extent extent, Extent size);
  /// `count` pieces of a fixed extent, with sizes that differ by at most 1.
  static Chunks among(Extent extent, int64_t count);

  Extent count() const;
  int64_t largest() const;

  struct Group {
    int64_t count;
    int64_t size;
  };
  /// The pieces when the extent has its typical size, which a fixed one always has.
  std::array<Group, 2> groups;

  Extent extent;
  int64_t size; ///< that no piece exceeds
  bool isEven;
};

struct Chunk {
  Index number, start;
  int64_t size;
};

} // namespace tenon
