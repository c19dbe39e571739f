// What an open extent is made of. Only the code that simplifies, prints or evaluates extents needs
// this; everything else goes through Extent.h.
#pragma once

#include "ir/Extent.h"

#include <deque>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace tenon {

/// No formula of the sizes of tensors that fit in memory reaches this.
inline constexpr int64_t beyondSizes = INT64_MAX / 4;

/// A multiple of a product of atoms, which are in canonical order. With none it is a constant.
struct Term {
  int64_t coefficient;
  llvm::SmallVector<Extent, 2> atoms;

  bool operator==(const Term &) const = default;
};

using Terms = llvm::SmallVector<Term, 3>;

struct Interval {
  int64_t low, high; ///< inclusive
};

/// A polynomial, or one of the atoms that polynomials are over. Equal formulas are one object.
struct Formula {
  enum Kind {
    Variable,  ///< `symbol`
    Quotient,  ///< operands[0] / operands[1], rounded down
    Minimum,   ///< of two operands
    Maximum,   ///< of two operands
    IfZero,    ///< operands[0] == 0 ? operands[1] : operands[2]
    Polynomial ///< the sum of `terms`, in canonical order with the constant last
  };

  Kind kind;
  Symbol symbol{};
  llvm::SmallVector<Extent, 3> operands;
  Terms terms;

  // What follows from the above, worked out once.
  mlir::MLIRContext *context = nullptr;
  llvm::SmallVector<Extent, 2> symbols;
  int64_t depth = 0;        ///< of atoms inside atoms
  uint64_t fingerprint = 0; ///< the same in every process, and whatever the symbols are called
  int64_t typical = 0;
  Interval range{};
};

/// The formulas of one MLIR context. The dialect owns it.
class FormulaTable {
public:
  /// The one formula that equals `formula`, whose derived fields are filled in but for `range`.
  const Formula *intern(Formula formula);

private:
  std::recursive_mutex mutex_;
  std::deque<Formula> formulas_;
  std::unordered_multimap<uint64_t, const Formula *> byFingerprint_;
};

/// The extent of `formula`, which must be in canonical form. One with a single value is fixed.
Extent intern(Formula formula);

/// Any extent as a polynomial, and back.
Terms termsOf(Extent extent);
Extent sumOf(Terms terms);

/// An atom of `kind` over other operands, simplified.
Extent makeAtom(Formula::Kind kind, llvm::ArrayRef<Extent> operands);

/// The canonical order, which does not depend on the order in which formulas were made.
bool comesBefore(Extent a, Extent b);

/// Bounds of a formula, from those of its parts.
Interval rangeOf(const Formula &formula);

/// Arithmetic that stops at the ends of int64_t.
int64_t saturatingAdd(int64_t a, int64_t b);
int64_t saturatingMultiply(int64_t a, int64_t b);

} // namespace tenon
