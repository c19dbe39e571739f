// What holds of an extent at every size. Each formula has an interval, from those of its parts.
// Intervals do not know that n - 16 * (n / 16) is not negative, since n counts twice; so a proof
// also replaces atoms by what bounds them, and lets the symbols cancel.
#include "ir/Ops.h"
#include "ir/extents/Formula.h"
#include "ir/support/Invariant.h"

namespace tenon {
namespace {

Interval intervalOf(Extent extent) { return {extent.lowest(), extent.highest()}; }

Interval operator*(Interval a, Interval b) {
  auto [low, high] =
      std::minmax({saturatingMultiply(a.low, b.low), saturatingMultiply(a.low, b.high),
                   saturatingMultiply(a.high, b.low), saturatingMultiply(a.high, b.high)});
  return {low, high};
}

/// An end that has saturated stands for any number beyond it, and so stays.
Interval operator+(Interval a, Interval b) {
  return {a.low == INT64_MIN || b.low == INT64_MIN ? INT64_MIN : saturatingAdd(a.low, b.low),
          a.high == INT64_MAX || b.high == INT64_MAX ? INT64_MAX : saturatingAdd(a.high, b.high)};
}

Interval operator/(Interval a, Interval b) {
  int64_t least = std::max<int64_t>(b.low, 1), most = std::max<int64_t>(b.high, 1);
  return {a.low == INT64_MIN ? a.low : llvm::divideFloorSigned(a.low, a.low < 0 ? least : most),
          a.high == INT64_MAX ? a.high
                              : llvm::divideFloorSigned(a.high, a.high < 0 ? most : least)};
}

/// Shows that extents are not negative. It gives up after a fixed amount of work.
class Prover {
public:
  bool isNotNegative(Extent extent) {
    if (extent.lowest() >= 0)
      return true;
    if (extent.typical() < 0 || --steps_ < 0)
      return false;
    Terms terms = termsOf(extent);
    if (llvm::any_of(terms, [](const Term &term) { return std::abs(term.coefficient) > largest; }))
      return false;
    // The deepest atom goes first, since its operands may cancel against the others.
    const Term *deepest = nullptr;
    for (const Term &term : terms)
      if (!term.atoms.empty() &&
          (!deepest || comesBefore(deepest->atoms.back(), term.atoms.back())))
        deepest = &term;
    return holdsWithout(deepest->atoms.back(), terms);
  }

private:
  /// The polynomial `terms` is `scale * atom + rest`. Tries each bound of the atom in its place.
  bool holdsWithout(Extent atom, Terms terms) {
    Terms with, without;
    for (Term &term : terms) {
      bool hasAtom = !term.atoms.empty() && term.atoms.back() == atom;
      if (hasAtom)
        term.atoms.pop_back();
      (hasAtom ? with : without).push_back(term);
    }
    Extent scale = sumOf(with), rest = sumOf(without);
    bool grows = scale.lowest() >= 0;
    if (!grows && scale.highest() > 0)
      return false;
    auto holdsAt = [&](Extent value) {
      return isSmall(value) && isNotNegative(scale * value + rest);
    };

    const Formula &formula = *atom.formula();
    ArrayRef<Extent> operands = formula.operands;
    if (formula.kind == Formula::IfZero)
      return holdsAt(operands[1]) && holdsAt(operands[2]);
    if (formula.kind == (grows ? Formula::Minimum : Formula::Maximum))
      return holdsAt(operands[0]) && holdsAt(operands[1]);
    if (formula.kind == (grows ? Formula::Maximum : Formula::Minimum))
      return holdsAt(operands[0]) || holdsAt(operands[1]);
    if (formula.kind == Formula::Quotient && operands[1].lowest() >= 1 && isSmall(operands[0]) &&
        isSmall(operands[1])) {
      // d * (p / d) lies from p - (d - 1) to p. The extent is whole, so it need only exceed -1.
      Extent divisor = operands[1], bound = grows ? operands[0] - (divisor - 1) : operands[0];
      if (isNotNegative(scale * bound + rest * divisor + (divisor - 1)))
        return true;
    }
    return holdsAt(grows ? atom.lowest() : atom.highest());
  }

  static bool isSmall(Extent extent) {
    return llvm::all_of(termsOf(extent), [](const Term &term) {
      return -largest <= term.coefficient && term.coefficient <= largest;
    });
  }

  /// Sums of products of two coefficients up to this do not overflow.
  static constexpr int64_t largest = int64_t{1} << 28;
  int steps_ = 48;
};

} // namespace

int64_t saturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (llvm::AddOverflow(a, b, sum))
    return a < 0 ? INT64_MIN : INT64_MAX;
  return sum;
}

int64_t saturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (llvm::MulOverflow(a, b, product))
    return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
  return product;
}

Interval rangeOf(const Formula &formula) {
  auto of = llvm::map_to_vector(formula.operands, intervalOf);
  switch (formula.kind) {
  case Formula::Variable:
    return {formula.symbol.min, formula.symbol.max};
  case Formula::Quotient:
    return of[0] / of[1];
  case Formula::Minimum:
    return {std::min(of[0].low, of[1].low), std::min(of[0].high, of[1].high)};
  case Formula::Maximum:
    return {std::max(of[0].low, of[1].low), std::max(of[0].high, of[1].high)};
  case Formula::IfZero:
    return {std::min(of[1].low, of[2].low), std::max(of[1].high, of[2].high)};
  case Formula::Polynomial:
    break;
  }
  Interval sum{0, 0};
  for (const Term &term : formula.terms) {
    Interval product{term.coefficient, term.coefficient};
    for (Extent atom : term.atoms)
      product = product * intervalOf(atom);
    sum = sum + product;
  }
  return sum;
}

bool isSurelyAtMost(Extent a, Extent b) {
  if (a.isFixed() && b.isFixed())
    return a <= b;
  // An exporter writes "to the end" as the largest number that there is, which no size reaches.
  if (a.highest() <= -beyondSizes || b.lowest() >= beyondSizes)
    return true;
  if (a.typical() > b.typical())
    return false;
  return a.highest() <= b.lowest() || Prover().isNotNegative(b - a);
}

bool Extent::decideAtMost(Extent a, Extent b) {
  if (isSurelyAtMost(a, b))
    return true;
  if (!isSurelyAtMost(b, a - 1))
    reportBug("the order of " + a.str() + " and " + b.str() + " depends on open sizes");
  return false;
}

} // namespace tenon
