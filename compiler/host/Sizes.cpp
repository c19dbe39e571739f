#include "compiler/host/Sizes.h"

#include "ir/extents/Formula.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

#include <bit>

namespace tenon {
namespace {

/// More bytes than any machine addresses, and few enough that two thousand such terms add up
/// without overflow.
constexpr int64_t largestTerm = int64_t{1} << 52;

int64_t largestMagnitudeOf(Extent extent) {
  return std::max(extent.highest(), saturatingMultiply(extent.lowest(), -1));
}

/// Finds the products of atoms in some extents, and how large each may be. Those inside an atom
/// come before those that it is a factor of.
class Products {
public:
  void add(Extent extent) {
    if (extent.isFixed() || !seen_.insert(extent.formula()).second)
      return;
    for (Extent operand : extent.formula()->operands)
      add(operand);
    for (const Term &term : termsOf(extent)) {
      if (term.atoms.empty())
        continue;
      for (Extent atom : term.atoms)
        add(atom);
      int64_t &bound = bounds.try_emplace(productOf(term.atoms).formula(), INT64_MAX).first->second;
      bound = std::min(bound, largestTerm / std::abs(term.coefficient));
    }
  }

  llvm::MapVector<const Formula *, int64_t> bounds;

private:
  llvm::DenseSet<const Formula *> seen_;
};

bool areSurelyEqual(Value a, Value b) {
  llvm::APInt first, second;
  return a == b || (mlir::matchPattern(a, mlir::m_ConstantInt(&first)) &&
                    mlir::matchPattern(b, mlir::m_ConstantInt(&second)) && first == second);
}

} // namespace

bool Sizes::knows(ArrayRef<Extent> extents) const {
  return llvm::all_of(extents, [&](Extent extent) { return values_.canCompute(extent); });
}

SmallVector<Value> Sizes::valuesOf(ArrayRef<Extent> extents) {
  return llvm::map_to_vector(extents, [&](Extent extent) { return values_(extent).value(); });
}

void Sizes::define(Extent symbol, Expr value, StringRef message) {
  Expr low = values_(symbol.lowest()), high = values_(symbol.highest());
  emitter_->require(value, low, high, message);
  if (symbol.isOpen())
    bind(symbol, value);
}

void Sizes::receive(ArrayRef<Extent> shape, ValueRange dimensions, Location location) {
  auto describe = [&](size_t dimension, StringRef allowed) {
    return inNodes(location, llvm::formatv("dimension {0} of a value is {{value}, and must be {1}",
                                           dimension, allowed)
                                 .str());
  };
  for (auto [dimension, extent, value] : llvm::enumerate(shape, dimensions))
    if (extent.symbol() && !knows(extent))
      define(extent, emitter_->expr(value), describe(dimension, "from {low} to {high}"));
  requireNoOverflow(shape);
  for (auto [dimension, extent, value] : llvm::enumerate(shape, dimensions))
    if (Expr expected = values_(extent); !areSurelyEqual(expected, value))
      emitter_->require(emitter_->expr(value), expected, expected, describe(dimension, "{low}"));
}

void Sizes::require(Extent value, Extent low, Extent high, function_ref<std::string()> message) {
  bool holds = low.highest() <= value.lowest() && value.highest() <= high.lowest();
  auto identity = std::bit_cast<std::array<int64_t, 3>>(std::array{value, low, high});
  if (holds || !required_.insert(identity).second)
    return;
  SmallVector<Value> numbers = valuesOf({value, low, high});
  emitter_->require(emitter_->expr(numbers[0]), emitter_->expr(numbers[1]),
                    emitter_->expr(numbers[2]), message());
}

void Sizes::requireNoOverflow(ArrayRef<Extent> extents) {
  Products products;
  for (Extent extent : extents)
    products.add(extent);
  for (auto [formula, most] : products.bounds) {
    Extent product = Extent::of(formula);
    int64_t &bound = productBounds_.try_emplace(formula, largestMagnitudeOf(product)).first->second;
    if (bound > most)
      requireProductAtMost(product, most);
    bound = std::min(bound, most);
  }
}

Expr Sizes::magnitudeOf(Extent extent) {
  Expr value = values_(extent);
  return extent.lowest() >= 0 ? value : maximum(value, 0 - value);
}

/// Multiplies as many factors as surely fit 64 bits, and divides the bound by the others.
void Sizes::requireProductAtMost(Extent product, int64_t most) {
  Term term = termsOf(product).front();
  Extent front = term.atoms.front();
  Expr bound = values_(most);
  for (Extent atom : llvm::drop_begin(term.atoms)) {
    if (largestMagnitudeOf(front * atom) < INT64_MAX)
      front *= atom;
    else
      bound = bound / maximum(magnitudeOf(atom), 1);
  }
  auto names = llvm::map_range(product.formula()->symbols,
                               [](Extent symbol) { return quoted(symbol.symbol()->name); });
  Expr magnitude = magnitudeOf(front);
  emitter_->require(magnitude, values_(0), bound,
                    "a tensor would be too large to address, at these sizes of " +
                        llvm::join(names, ", "));
}

} // namespace tenon
