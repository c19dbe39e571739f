// How formulas are stored, and the questions that need no algebra.
#include "ir/extents/Formula.h"

#include "ir/Ops.h"
#include "ir/support/Invariant.h"

#include "llvm/ADT/StableHashing.h"

#include <bit>

namespace tenon {
namespace {

uint64_t fingerprintOf(Extent extent) {
  return extent.isFixed() ? extent.fixed() : extent.formula()->fingerprint;
}

int64_t typicalOf(const Formula &formula) {
  auto operand = [&](size_t position) { return formula.operands[position].typical(); };
  switch (formula.kind) {
  case Formula::Variable:
    return formula.symbol.typical;
  case Formula::Quotient:
    return llvm::divideFloorSigned(operand(0), std::max<int64_t>(operand(1), 1));
  case Formula::Minimum:
    return std::min(operand(0), operand(1));
  case Formula::Maximum:
    return std::max(operand(0), operand(1));
  case Formula::IfZero:
    return operand(operand(0) == 0 ? 1 : 2);
  case Formula::Polynomial:
    break;
  }
  int64_t sum = 0;
  for (const Term &term : formula.terms) {
    int64_t product = term.coefficient;
    for (Extent atom : term.atoms)
      product = saturatingMultiply(product, atom.typical());
    sum = saturatingAdd(sum, product);
  }
  return sum;
}

void fillDerivedFields(Formula &formula) {
  SmallVector<llvm::stable_hash> words{formula.kind, static_cast<uint64_t>(formula.symbol.number)};
  auto include = [&](Extent part) {
    words.push_back(fingerprintOf(part));
    if (const Formula *inner = part.formula()) {
      formula.context = inner->context;
      formula.depth = std::max(formula.depth, inner->depth + !formula.operands.empty());
      part.collectSymbols(formula.symbols);
    }
  };
  llvm::for_each(formula.operands, include);
  for (const Term &term : formula.terms) {
    words.push_back(term.coefficient);
    llvm::for_each(term.atoms, include);
  }
  formula.fingerprint = llvm::stable_hash_combine(words);
  formula.typical = typicalOf(formula);
}

} // namespace

const Formula *FormulaTable::intern(Formula formula) {
  std::scoped_lock lock(mutex_);
  for (auto [entry, end] = byFingerprint_.equal_range(formula.fingerprint); entry != end; ++entry) {
    const Formula *known = entry->second;
    if (known->kind == formula.kind && known->symbol == formula.symbol &&
        known->operands == formula.operands && known->terms == formula.terms)
      return known;
  }
  formula.range = rangeOf(formula);
  Formula *stored = &formulas_.emplace_back(std::move(formula));
  if (stored->kind == Formula::Variable)
    stored->symbols = {Extent::of(stored)};
  byFingerprint_.emplace(stored->fingerprint, stored);
  return stored;
}

Extent intern(Formula formula) {
  fillDerivedFields(formula);
  FormulaTable &table = formula.context->getLoadedDialect<TenonDialect>()->formulas();
  const Formula *stored = table.intern(std::move(formula));
  auto [low, high] = stored->range;
  bool isSaturated = low == INT64_MAX || high == INT64_MIN;
  return low == high && !isSaturated ? low : Extent::of(stored);
}

bool comesBefore(Extent a, Extent b) {
  auto rank = [](Extent extent) {
    const Formula *formula = extent.formula();
    return std::tuple(!formula, formula ? formula->depth : 0,
                      extent.symbol() ? extent.symbol()->number : INT64_MAX, fingerprintOf(extent));
  };
  return rank(a) < rank(b);
}

Extent Extent::of(mlir::MLIRContext *context, const Symbol &symbol) {
  invariant(0 <= symbol.min && symbol.min <= symbol.typical && symbol.typical <= symbol.max,
            "a symbol's typical size is in its range");
  return intern({.kind = Formula::Variable, .symbol = symbol, .context = context});
}

Extent Extent::of(const Formula *formula) {
  auto address = std::bit_cast<int64_t>(formula);
  invariant(address >> addressBits == 0, "an address leaves room for a tag");
  Extent extent;
  extent.word_ = tag + address;
  return extent;
}

const Formula *Extent::formula() const {
  return isOpen() ? std::bit_cast<const Formula *>(word_ - tag) : nullptr;
}

const Symbol *Extent::symbol() const {
  return isOpen() && formula()->kind == Formula::Variable ? &formula()->symbol : nullptr;
}

int64_t Extent::typical() const { return isFixed() ? word_ : formula()->typical; }
int64_t Extent::lowest() const { return isFixed() ? word_ : formula()->range.low; }
int64_t Extent::highest() const { return isFixed() ? word_ : formula()->range.high; }

void Extent::collectSymbols(llvm::SmallVectorImpl<Extent> &symbols) const {
  if (isFixed())
    return;
  for (Extent symbol : formula()->symbols)
    if (!llvm::is_contained(symbols, symbol))
      symbols.insert(llvm::upper_bound(symbols, symbol, comesBefore), symbol);
}

void Extent::reportOpen(std::source_location where) const {
  reportBug("the size " + str() + " is open, and its number was asked for", where);
}

bool isFixed(ArrayRef<Extent> shape) { return llvm::all_of(shape, std::mem_fn(&Extent::isFixed)); }

static_assert(sizeof(Extent) == sizeof(int64_t) && std::is_standard_layout_v<Extent>);

ArrayRef<int64_t> fixed(ArrayRef<Extent> shape, std::source_location where) {
  for (Extent extent : shape)
    extent.fixed(where);
  return {reinterpret_cast<const int64_t *>(shape.data()), shape.size()};
}

ArrayRef<Extent> asExtents(ArrayRef<int64_t> numbers) {
  ArrayRef extents(reinterpret_cast<const Extent *>(numbers.data()), numbers.size());
  invariant(isFixed(extents), "no number is taken for a formula");
  return extents;
}

Shape typical(ArrayRef<Extent> shape) {
  return Shape(llvm::map_range(shape, [](Extent extent) { return Extent(extent.typical()); }));
}

} // namespace tenon
