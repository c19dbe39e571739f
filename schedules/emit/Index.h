// Index arithmetic that is kept as a formula until it is needed, so that the parts of an address
// that are constant, aligned or in range are known to be.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// A constant plus multiples of i64 values whose ranges are known.
struct Index {
  struct Term {
    Value value;
    int64_t scale;
    int64_t low, high; ///< of `value`, inclusive
  };

  Index(int64_t constant = 0) : constant(constant) {}
  Index(Extent extent) : constant(extent.fixed()) {}
  static Index of(Value value, int64_t low, int64_t high);

  bool isConstant() const { return terms.empty(); }
  int64_t low() const;
  int64_t high() const;

  /// True if this and the `count` - 1 after it are sure to lie in one aligned run of `run`.
  bool staysInRun(int64_t count, int64_t run) const;

  /// Declared here, so that it is no candidate for the product of two extents.
  friend Index operator*(Index a, Extent factor);

  SmallVector<Term, 3> terms;
  int64_t constant;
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

/// An extent cut into pieces of at most two sizes, so that code is emitted at most twice.
struct Chunks {
  /// Pieces of `size`, and then what is left.
  static Chunks fixed(Extent extent, Extent size);
  /// As few pieces of at most `size` as can be, with sizes that differ by at most 1.
  static Chunks even(Extent extent, Extent size);
  /// `count` pieces, with sizes that differ by at most 1.
  static Chunks among(Extent extent, int64_t count);

  int64_t count() const { return groups[0].count + groups[1].count; }
  int64_t largest() const { return groups[0].count > 0 ? groups[0].size : groups[1].size; }

  struct Group {
    int64_t count;
    int64_t size;
  };
  std::array<Group, 2> groups;
};

struct Chunk {
  Index number, start;
  int64_t size;
};

} // namespace tenon
