// A tensor's length along one dimension, as a type of its own, apart from strides, counts and axes.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/raw_ostream.h"

#include <concepts>

namespace tenon {

/// An integer converts to an extent, and arithmetic on extents gives extents. The way back is only
/// through `fixed`, which so marks each place that needs the number at compile time.
class Extent {
public:
  constexpr Extent(int64_t number = 0) : number_(number) {}
  Extent(std::floating_point auto) = delete;

  constexpr int64_t fixed() const { return number_; }

  friend constexpr Extent operator+(Extent a, Extent b) { return a.number_ + b.number_; }
  friend constexpr Extent operator-(Extent a, Extent b) { return a.number_ - b.number_; }
  friend constexpr Extent operator*(Extent a, Extent b) { return a.number_ * b.number_; }
  friend constexpr Extent operator/(Extent a, Extent b) { return a.number_ / b.number_; }
  friend constexpr Extent operator%(Extent a, Extent b) { return a.number_ % b.number_; }
  constexpr Extent operator-() const { return -number_; }

  constexpr Extent &operator+=(Extent other) { return *this = *this + other; }
  constexpr Extent &operator-=(Extent other) { return *this = *this - other; }
  constexpr Extent &operator*=(Extent other) { return *this = *this * other; }
  constexpr Extent &operator/=(Extent other) { return *this = *this / other; }

  friend constexpr auto operator<=>(Extent, Extent) = default;

  friend llvm::raw_ostream &operator<<(llvm::raw_ostream &out, Extent extent) {
    return out << extent.number_;
  }

private:
  int64_t number_;
};

using Shape = llvm::SmallVector<Extent, 5>;

/// A number for each of some dimensions that is not a length: axes, strides, pads or positions.
using Integers = llvm::SmallVector<int64_t, 5>;

/// Signed, unlike LLVM's.
constexpr int64_t ceilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t roundUp(int64_t value, int64_t step) { return ceilDiv(value, step) * step; }

constexpr Extent ceilDiv(Extent value, Extent divisor) { return (value + divisor - 1) / divisor; }
constexpr Extent roundUp(Extent value, Extent step) { return ceilDiv(value, step) * step; }
constexpr Extent minimum(Extent a, Extent b) { return b < a ? b : a; }
constexpr Extent maximum(Extent a, Extent b) { return a < b ? b : a; }

/// The extent of these dimensions merged into one.
inline Extent productOf(llvm::ArrayRef<Extent> shape) {
  Extent product = 1;
  for (Extent extent : shape)
    product *= extent;
  return product;
}

/// How many elements there are.
inline int64_t countOf(llvm::ArrayRef<Extent> shape) { return productOf(shape).fixed(); }

// MLIR's types and attributes hold shapes as numbers. These two view the same memory either way.
static_assert(sizeof(Extent) == sizeof(int64_t) && std::is_standard_layout_v<Extent>);

inline llvm::ArrayRef<int64_t> fixed(llvm::ArrayRef<Extent> shape) {
  return {reinterpret_cast<const int64_t *>(shape.data()), shape.size()};
}

inline llvm::ArrayRef<Extent> asExtents(llvm::ArrayRef<int64_t> numbers) {
  return {reinterpret_cast<const Extent *>(numbers.data()), numbers.size()};
}

} // namespace tenon
