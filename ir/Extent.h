// A length along a dimension: a number, or a formula of sizes that are known only at run time.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <concepts>
#include <source_location>
#include <string>

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace tenon {

/// No symbol is larger, so that a size fits the index type of every target.
inline constexpr int64_t largestSize = INT32_MAX;

/// A size that is known only at run time: an open dimension of an input, a loop's counter, or a
/// count that a kernel computes.
struct Symbol {
  int64_t number;   ///< tells it from the module's other symbols
  std::string name; ///< for people
  int64_t min = 0, max = largestSize;
  int64_t typical = 1; ///< what schedules are chosen for

  bool operator==(const Symbol &) const = default;
};

struct Formula;
class FormulaTable;

/// An extent is *fixed* if it is a number, and *open* otherwise. An open one is an immutable
/// formula in canonical form, which its MLIR context owns (extents/Formula.h). Strides, offsets and
/// byte counts are extents too, so one may be negative.
///
/// `a == b` means that the two are equal at every size, and `a != b` only that this is not known.
/// `a < b` and its like are a bug unless the answer is the same at every size: where it may not be,
/// ask `isSurelyAtMost` or `isSurelyBelow`, or compare the `typical` values in a heuristic.
class Extent {
public:
  constexpr Extent(int64_t number = 0) : word_(isTagged(number) ? tag - 1 : number) {}
  Extent(std::floating_point auto) = delete;

  /// A symbol whose range holds one number is that number.
  static Extent of(mlir::MLIRContext *context, const Symbol &symbol);
  static Extent of(const Formula *formula);

  constexpr bool isFixed() const { return !isTagged(word_); }
  constexpr bool isOpen() const { return isTagged(word_); }

  /// The number. It is a bug to ask this of an open extent.
  constexpr int64_t fixed(std::source_location where = std::source_location::current()) const {
    if (isOpen())
      reportOpen(where);
    return word_;
  }

  /// Its value when each symbol has its typical size. This is for estimates and choices, and never
  /// for what decides a result.
  int64_t typical() const;

  /// Bounds that hold at every size. They saturate at the ends of int64_t.
  int64_t lowest() const;
  int64_t highest() const;

  /// The term that is only a number: 3 of `2 * n + 3`.
  int64_t fixedPart() const;

  /// Null unless it is open, or unless it is one symbol and nothing more.
  const Formula *formula() const;
  const Symbol *symbol() const;

  /// With each symbol replaced by what `replace` gives for it.
  Extent substituted(llvm::function_ref<Extent(Extent symbol)> replace) const;

  /// Adds its symbols to a list that is in order of their numbers, and has each once.
  void collectSymbols(llvm::SmallVectorImpl<Extent> &symbols) const;

  friend constexpr Extent operator+(Extent a, Extent b) {
    return areFixed(a, b) ? a.word_ + b.word_ : add(a, b);
  }
  friend constexpr Extent operator*(Extent a, Extent b) {
    return areFixed(a, b) ? a.word_ * b.word_ : multiply(a, b);
  }
  /// Rounds down. An open divisor that is not positive at run time counts as 1, except that a
  /// factor of both sides cancels: n * 384 / n is 384.
  friend constexpr Extent operator/(Extent a, Extent b) {
    return areFixed(a, b) ? llvm::divideFloorSigned(a.word_, b.word_) : divide(a, b);
  }
  friend constexpr Extent operator-(Extent a, Extent b) { return a + b * -1; }
  friend constexpr Extent operator%(Extent a, Extent b) { return a - a / b * b; }
  constexpr Extent operator-() const { return *this * -1; }

  constexpr Extent &operator+=(Extent other) { return *this = *this + other; }
  constexpr Extent &operator-=(Extent other) { return *this = *this - other; }
  constexpr Extent &operator*=(Extent other) { return *this = *this * other; }
  constexpr Extent &operator/=(Extent other) { return *this = *this / other; }

  friend constexpr bool operator==(Extent, Extent) = default;
  friend constexpr bool operator<=(Extent a, Extent b) {
    return areFixed(a, b) ? a.word_ <= b.word_ : decideAtMost(a, b);
  }
  friend constexpr bool operator>=(Extent a, Extent b) { return b <= a; }
  friend constexpr bool operator<(Extent a, Extent b) { return !(b <= a); }
  friend constexpr bool operator>(Extent a, Extent b) { return !(a <= b); }

  /// As people write it, with the symbols' names: "batch * ((height + 1) / 2)".
  std::string str() const;
  friend llvm::raw_ostream &operator<<(llvm::raw_ostream &out, Extent extent) {
    return out << extent.str();
  }
  friend llvm::hash_code hash_value(Extent extent) { return llvm::hash_value(extent.word_); }

private:
  // An extent is one word, so that MLIR's own array of a fixed shape serves as an array of extents.
  // A word that starts with the tag's 16 bits holds the address of a formula. The numbers that it
  // displaces are close to -2^63.
  static constexpr int addressBits = 48;
  static constexpr int64_t tag = INT64_MIN + (int64_t{1} << addressBits);
  static constexpr bool isTagged(int64_t word) { return word >> addressBits == tag >> addressBits; }
  static constexpr bool areFixed(Extent a, Extent b) { return a.isFixed() && b.isFixed(); }

  static Extent add(Extent a, Extent b);
  static Extent multiply(Extent a, Extent b);
  static Extent divide(Extent a, Extent b);
  static bool decideAtMost(Extent a, Extent b);
  [[noreturn]] void reportOpen(std::source_location where) const;

  int64_t word_;
};

/// True if it can be shown to hold at every size.
bool isSurelyAtMost(Extent a, Extent b);
inline bool isSurelyBelow(Extent a, Extent b) { return isSurelyAtMost(a + 1, b); }

Extent minimum(Extent a, Extent b);
Extent maximum(Extent a, Extent b);

/// `a == b ? ifSo : ifNot`, decided at run time where it has to be.
Extent ifEqual(Extent a, Extent b, Extent ifSo, Extent ifNot);

/// The largest number that is known to divide `extent` at every size; 0 for 0.
int64_t commonDivisorOf(Extent extent);

using Shape = llvm::SmallVector<Extent, 5>;

/// A number for each of some dimensions that is not a length: axes, steps, pads or positions.
using Integers = llvm::SmallVector<int64_t, 5>;

/// Signed, unlike LLVM's.
constexpr int64_t ceilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t roundUp(int64_t value, int64_t step) { return ceilDiv(value, step) * step; }

constexpr Extent ceilDiv(Extent value, Extent divisor) { return (value + divisor - 1) / divisor; }
constexpr Extent roundUp(Extent value, Extent step) { return ceilDiv(value, step) * step; }

/// The extent of these dimensions merged into one.
inline Extent productOf(llvm::ArrayRef<Extent> shape) {
  Extent product = 1;
  for (Extent extent : shape)
    product *= extent;
  return product;
}

/// How many elements a fixed shape has.
inline int64_t countOf(llvm::ArrayRef<Extent> shape,
                       std::source_location where = std::source_location::current()) {
  return productOf(shape).fixed(where);
}

bool isFixed(llvm::ArrayRef<Extent> shape);

/// The numbers of a fixed shape, and back. Both view the memory that they are given.
llvm::ArrayRef<int64_t> fixed(llvm::ArrayRef<Extent> shape,
                              std::source_location where = std::source_location::current());
llvm::ArrayRef<Extent> asExtents(llvm::ArrayRef<int64_t> numbers);

/// The shape when each symbol has its typical size.
Shape typical(llvm::ArrayRef<Extent> shape);

} // namespace tenon
