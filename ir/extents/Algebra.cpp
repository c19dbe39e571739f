// Arithmetic on open extents. Each result is in canonical form, so that two ways to compute one
// size, as along the two paths of a residual block, nearly always give the same formula.
#include "ir/Ops.h"
#include "ir/extents/Formula.h"
#include "ir/support/Invariant.h"

#include <numeric>

namespace tenon {
namespace {

/// Products of more atoms come first, and so the constant comes last.
bool termComesBefore(const Term &a, const Term &b) {
  if (a.atoms.size() != b.atoms.size())
    return a.atoms.size() > b.atoms.size();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, comesBefore);
}

int64_t withoutOverflow(int64_t saturated) {
  invariant(saturated != INT64_MAX && saturated != INT64_MIN, "a size's formula fits 64 bits");
  return saturated;
}

Extent atom(Formula::Kind kind, ArrayRef<Extent> operands) {
  return intern({.kind = kind, .operands = llvm::to_vector<3>(operands)});
}

bool isAtom(Extent extent, Formula::Kind kind) {
  return extent.isOpen() && extent.formula()->kind == kind;
}

/// Null unless `divisor` is a factor of `term`.
std::optional<Term> divideTerm(Term term, const Term &divisor) {
  if (term.coefficient % divisor.coefficient != 0)
    return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (Extent factor : divisor.atoms) {
    Extent *found = llvm::find(term.atoms, factor);
    if (found == term.atoms.end())
      return std::nullopt;
    term.atoms.erase(found);
  }
  return term;
}

/// Long division of polynomials: `dividend` is the quotient times `divisor`, plus `rest`.
Extent longDivision(Extent dividend, Extent divisor, Extent &rest) {
  Term leading = termsOf(divisor).front();
  Extent quotient = 0;
  while (dividend != 0) {
    Term first = termsOf(dividend).front();
    if (std::optional<Term> part = divideTerm(first, leading)) {
      quotient += sumOf({*part});
      dividend -= sumOf({*part}) * divisor;
    } else {
      rest += sumOf({first});
      dividend -= sumOf({first});
    }
  }
  return quotient;
}

/// The quotient of a dividend whose coefficients all lie in [0, divisor).
Extent divideReduced(Terms dividend, int64_t divisor) {
  int64_t common = divisor;
  for (const Term &term : dividend)
    common = term.atoms.empty() ? common : std::gcd(common, term.coefficient);
  for (Term &term : dividend)
    term.coefficient /= common;
  divisor /= common;
  Extent sum = sumOf(dividend);
  if (sum.isFixed() || divisor == 1)
    return sum / divisor;
  // (p / b + q) / d is (p + q * b) / (b * d), so a chain of strided layers has one division.
  for (const Term &term : dividend) {
    if (term.coefficient != 1 || term.atoms.size() != 1 ||
        !isAtom(term.atoms[0], Formula::Quotient))
      continue;
    ArrayRef<Extent> inner = term.atoms[0].formula()->operands;
    if (inner[1].isFixed() && saturatingMultiply(inner[1].fixed(), divisor) <= largestSize)
      return (inner[0] + (sum - term.atoms[0]) * inner[1]) / (inner[1] * divisor);
  }
  return atom(Formula::Quotient, {sum, divisor});
}

Extent divideByNumber(Extent dividend, int64_t divisor) {
  invariant(divisor != 0, "an extent is not divided by 0");
  if (divisor < 0)
    return -dividend / -divisor;
  // -n / 4 is -((n + 3) / 4), which is how models round a size up.
  Terms terms = termsOf(dividend), whole, rest;
  const Term *uneven =
      llvm::find_if(terms, [&](const Term &it) { return it.coefficient % divisor; });
  if (uneven != terms.end() && !uneven->atoms.empty() && uneven->coefficient < 0)
    return -((divisor - 1 - dividend) / divisor);
  for (const Term &term : terms) {
    whole.push_back({llvm::divideFloorSigned(term.coefficient, divisor), term.atoms});
    rest.push_back({llvm::mod(term.coefficient, divisor), term.atoms});
  }
  return sumOf(whole) + divideReduced(rest, divisor);
}

/// The smaller of two extents, or for `Formula::Maximum` the larger.
Extent extreme(Formula::Kind kind, Extent a, Extent b) {
  bool isMinimum = kind == Formula::Minimum;
  if (isSurelyAtMost(a, b))
    return isMinimum ? a : b;
  if (isSurelyAtMost(b, a))
    return isMinimum ? b : a;
  if (comesBefore(b, a))
    std::swap(a, b);
  return atom(kind, {a, b});
}

Extent ifZero(Extent test, Extent ifSo, Extent ifNot) {
  if (test == 0 || ifSo == ifNot)
    return ifSo;
  // In the last two cases, the two sides are equal whenever the test is 0.
  if (test.lowest() > 0 || test.highest() < 0 || ifSo - ifNot == test || ifNot - ifSo == test)
    return ifNot;
  if (termsOf(test).front().coefficient < 0)
    test = -test;
  if (isAtom(ifSo, Formula::IfZero) && ifSo.formula()->operands[0] == test)
    return ifZero(test, ifSo.formula()->operands[1], ifNot);
  if (isAtom(ifNot, Formula::IfZero) && ifNot.formula()->operands[0] == test)
    return ifZero(test, ifSo, ifNot.formula()->operands[2]);
  return atom(Formula::IfZero, {test, ifSo, ifNot});
}

/// Remembers each formula's result, since a deep one may name its parts many times over.
class Substitution {
public:
  explicit Substitution(function_ref<Extent(Extent)> replace) : replace_(replace) {}

  Extent operator()(Extent extent) {
    if (extent.isFixed())
      return extent;
    if (auto known = results_.find(extent.formula()); known != results_.end())
      return known->second;
    Extent result = extent.symbol() ? replace_(extent) : rebuild(*extent.formula());
    return results_[extent.formula()] = result;
  }

private:
  Extent rebuild(const Formula &formula) {
    if (formula.kind != Formula::Polynomial)
      return makeAtom(formula.kind, llvm::map_to_vector(formula.operands, std::ref(*this)));
    Extent sum = 0;
    for (const Term &term : formula.terms)
      sum += term.coefficient * productOf(llvm::map_to_vector(term.atoms, std::ref(*this)));
    return sum;
  }

  function_ref<Extent(Extent)> replace_;
  llvm::DenseMap<const Formula *, Extent> results_;
};

} // namespace

Terms termsOf(Extent extent) {
  if (extent.isFixed())
    return extent == 0 ? Terms() : Terms{{extent.fixed(), {}}};
  return isAtom(extent, Formula::Polynomial) ? extent.formula()->terms : Terms{{1, {extent}}};
}

Extent sumOf(Terms terms) {
  llvm::sort(terms, termComesBefore);
  Terms merged;
  for (Term &term : terms) {
    if (merged.empty() || merged.back().atoms != term.atoms)
      merged.push_back(std::move(term));
    else
      merged.back().coefficient =
          withoutOverflow(saturatingAdd(merged.back().coefficient, term.coefficient));
  }
  llvm::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  if (merged.empty())
    return 0;
  if (merged.front().atoms.empty())
    return merged.front().coefficient;
  if (merged.size() == 1 && merged.front().coefficient == 1 && merged.front().atoms.size() == 1)
    return merged.front().atoms.front();
  return intern({.kind = Formula::Polynomial, .terms = std::move(merged)});
}

Extent makeAtom(Formula::Kind kind, ArrayRef<Extent> operands) {
  if (kind == Formula::Quotient)
    return operands[0] / (operands[1].isFixed() ? maximum(operands[1], 1) : operands[1]);
  if (kind == Formula::IfZero)
    return ifZero(operands[0], operands[1], operands[2]);
  return extreme(kind, operands[0], operands[1]);
}

Extent Extent::add(Extent a, Extent b) {
  if (a == 0 || b == 0)
    return a == 0 ? b : a;
  Terms terms = termsOf(a);
  terms.append(termsOf(b));
  return sumOf(std::move(terms));
}

Extent Extent::multiply(Extent a, Extent b) {
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  Terms products;
  for (const Term &left : termsOf(a)) {
    for (const Term &right : termsOf(b)) {
      Term &product = products.emplace_back();
      product.coefficient =
          withoutOverflow(saturatingMultiply(left.coefficient, right.coefficient));
      std::ranges::merge(left.atoms, right.atoms, std::back_inserter(product.atoms), comesBefore);
    }
  }
  return sumOf(std::move(products));
}

Extent Extent::divide(Extent a, Extent b) {
  if (b.isFixed())
    return divideByNumber(a, b.fixed());
  Extent rest = 0, quotient = longDivision(a, b, rest);
  if (rest == 0 || (rest.lowest() >= 0 && isSurelyBelow(rest, b)))
    return quotient;
  // n * h / (2 * n) is h / 2.
  Term atoms{1, termsOf(b).front().atoms};
  if (Extent factor = sumOf({atoms}); factor != b && termsOf(b).size() == 1) {
    rest = 0;
    if (quotient = longDivision(a, factor, rest); rest == 0)
      return quotient / (b / factor);
  }
  return atom(Formula::Quotient, {a, b});
}

int64_t Extent::fixedPart() const {
  Terms terms = termsOf(*this);
  return !terms.empty() && terms.back().atoms.empty() ? terms.back().coefficient : 0;
}

Extent Extent::substituted(function_ref<Extent(Extent)> replace) const {
  return Substitution(replace)(*this);
}

Extent minimum(Extent a, Extent b) { return extreme(Formula::Minimum, a, b); }
Extent maximum(Extent a, Extent b) { return extreme(Formula::Maximum, a, b); }

int64_t commonDivisorOf(Extent extent) {
  int64_t divisor = 0;
  for (const Term &term : termsOf(extent))
    divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

Extent ifEqual(Extent a, Extent b, Extent ifSo, Extent ifNot) {
  if (a.highest() < b.lowest() || b.highest() < a.lowest())
    return ifNot;
  return ifZero(a - b, ifSo, ifNot);
}

} // namespace tenon
