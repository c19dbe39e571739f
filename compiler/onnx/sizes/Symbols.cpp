#include "compiler/onnx/sizes/Symbols.h"

#include "compiler/onnx/sizes/Broadcasting.h"

#include <ranges>

namespace tenon::onnx {
namespace {

/// No bound beyond this is looked for.
constexpr int64_t largestBound = limits::size;

/// A second of speech. A model that needs more steps than a text has takes a raw signal.
constexpr int64_t typicalSignal = 16000;

SmallVector<Extent> symbolsIn(const Relation &relation) {
  SmallVector<Extent> symbols;
  for (Extent part : {relation.value, relation.low, relation.high})
    part.collectSymbols(symbols);
  return symbols;
}

/// The first number of [begin, end) of which `isPast` holds, or `end`.
int64_t firstWhere(int64_t begin, int64_t end, function_ref<bool(int64_t)> isPast) {
  auto sizes = std::views::iota(begin, std::max(begin, end));
  auto found = std::ranges::partition_point(sizes, std::not_fn(isPast));
  return found == sizes.end() ? end : *found;
}

} // namespace

Extent Symbols::declare(std::string name, const Dim &given, int64_t typical) {
  int64_t min = given.min.value_or(0), max = given.max.value_or(largestSize);
  require(0 <= min && min <= max && max <= largestSize,
          "dimension '{0}' cannot range from {1} to {2}", name, min, max);
  Symbol symbol{next_++, std::move(name), min, max,
                std::clamp(given.typical.value_or(typical), min, max)};
  inputs_.push_back({symbol, given.typical.has_value()});
  return Extent::of(context_, symbol);
}

Extent Symbols::create(StringRef name, int64_t min, int64_t max, int64_t typical) {
  max = std::clamp<int64_t>(max, 0, largestSize);
  min = std::clamp<int64_t>(min, 0, max);
  int64_t earlier = timesNamed_[name]++;
  std::string unique = earlier == 0 ? name.str() : name.str() + std::to_string(earlier + 1);
  return Extent::of(context_, {next_++, unique, min, max, std::clamp(typical, min, max)});
}

Extent Symbols::current(Extent extent) const {
  return extent.substituted([&](Extent symbol) {
    if (!isOfInput(symbol))
      return symbol;
    const Input &input = inputs_[symbol.symbol()->number];
    return input.equals ? current(*input.equals) : Extent::of(context_, input.symbol);
  });
}

Relation Symbols::current(const Relation &relation) const {
  return {current(relation.value), current(relation.low), current(relation.high)};
}

bool Symbols::isOfInputs(Extent extent) const {
  return llvm::all_of(symbolsIn(isEqual(extent, 0)), [&](Extent it) { return isOfInput(it); });
}

void Symbols::learn(const Relation &given) {
  Relation relation = current(given);
  if (relation.surelyHolds() || relation.surelyFails())
    return;
  if (relation.low == relation.high && isOfInputs(relation.value) && isOfInputs(relation.low)) {
    if (substitute(relation.value - relation.low))
      return;
    learnOrder(relation.value, relation.low);
    learnOrder(relation.low, relation.value);
  }
  for (Extent symbol : symbolsIn(relation))
    if (isOfInput(symbol))
      narrow(inputs_[symbol.symbol()->number], current(relation));
  prefer(relation);
}

/// Cuts off each end of the input's range as far as `relation` fails for all of it.
void Symbols::narrow(Input &input, const Relation &relation) {
  Symbol &symbol = input.symbol;
  auto failsFor = [&](int64_t min, int64_t max) {
    Extent part = Extent::of(context_, {symbol.number, symbol.name, min, max, min});
    return relation
        .substituted([&](Extent it) { return it.symbol()->number == symbol.number ? part : it; })
        .surelyFails();
  };
  int64_t min = symbol.min, max = symbol.max, last = std::min(max, largestBound);
  if (min >= last)
    return;
  if (failsFor(min, min))
    min = firstWhere(min, last, [&](int64_t size) { return !failsFor(symbol.min, size); });
  if (failsFor(last, max))
    max = firstWhere(min + 1, last, [&](int64_t size) { return failsFor(size, symbol.max); }) - 1;
  if (min > max || (min == symbol.min && max == symbol.max))
    return;
  if (!input.hasGivenTypical && symbol.typical == typicalLength && min > typicalLength)
    symbol.typical = typicalSignal;
  symbol = {symbol.number, symbol.name, min, max, std::clamp(symbol.typical, min, max)};
  hasLearnt_ = true;
}

/// Solves `zero` = 0 for one of its symbols, the last that it can be solved for.
bool Symbols::substitute(Extent zero) {
  SmallVector<Extent> symbols = symbolsIn(isEqual(zero, 0));
  for (Extent symbol : llvm::reverse(symbols)) {
    for (Extent rest : {symbol - zero, symbol + zero}) {
      if (llvm::is_contained(symbolsIn(isEqual(rest, 0)), symbol))
        continue;
      // The range of the symbol that goes must live on in those that stay.
      Input &input = inputs_[symbol.symbol()->number];
      Extent max = input.symbol.max == largestSize ? unbounded : input.symbol.max;
      Relation inRange = isBetween(rest, input.symbol.min, max);
      if (rest.isOpen() && !rest.symbol() && !inRange.surelyHolds())
        continue;
      input.equals = rest;
      if (rest.symbol()) {
        Input &other = inputs_[rest.symbol()->number];
        Symbol &kept = other.symbol;
        kept.min = std::max(kept.min, input.symbol.min);
        kept.max = std::min(kept.max, input.symbol.max);
        if (!other.hasGivenTypical)
          kept.typical = input.hasGivenTypical ? input.symbol.typical
                                               : std::max(kept.typical, input.symbol.typical);
        kept.typical = std::clamp(kept.typical, kept.min, kept.max);
        other.hasGivenTypical |= input.hasGivenTypical;
      }
      return hasLearnt_ = true;
    }
  }
  return false;
}

/// If what some extents broadcast to must equal one of them, the others never stretch that one.
void Symbols::learnOrder(Extent common, Extent part) {
  Shape all = broadcastParts(common), some = broadcastParts(part);
  if (!llvm::all_of(some, [&](Extent it) { return llvm::is_contained(all, it); }))
    return;
  for (Extent extent : all) {
    if (llvm::is_contained(some, extent) || yieldsTo(extent, part))
      continue;
    yielding_.emplace_back(extent, part);
    hasLearnt_ = true;
  }
}

bool Symbols::yieldsTo(Extent extent, Extent other) const {
  Shape parts = broadcastParts(other);
  return llvm::any_of(yielding_, [&](const std::pair<Extent, Extent> &known) {
    return current(known.first) == extent &&
           llvm::all_of(broadcastParts(current(known.second)),
                        [&](Extent it) { return llvm::is_contained(parts, it); });
  });
}

void Symbols::prefer(const Relation &relation) {
  constexpr size_t mostKept = 256;
  if (preferred_.size() < mostKept &&
      llvm::all_of(symbolsIn(relation), [&](Extent it) { return isOfInput(it); }))
    preferred_.push_back(relation);
}

/// For each relation that fails at the typical sizes, looks for the nearest sizes that satisfy it
/// and those before it.
void Symbols::raiseTypicalSizes() {
  int64_t tries = 1 << 14;
  std::vector<Relation> met;
  auto holdsWhenTypical = [&](const Relation &relation) {
    return relation
        .substituted([&](Extent it) { return inputs_[it.symbol()->number].symbol.typical; })
        .surelyHolds();
  };
  // Sizes rise together, so that an image stays square; a batch of 1 rises only if nothing else
  // does.
  auto search = [&](ArrayRef<Symbol *> free) {
    auto before = llvm::map_to_vector(free, [](Symbol *it) { return it->typical; });
    auto moveBy = [&](int64_t distance) {
      for (auto [symbol, start] : llvm::zip(free, before))
        symbol->typical =
            std::clamp(start + distance, std::max<int64_t>(symbol->min, 1), symbol->max);
    };
    for (int64_t distance = 1; !free.empty() && distance <= 2048 && tries > 0;
         ++distance, --tries) {
      for (int64_t step : {distance, -distance}) {
        moveBy(step);
        if (llvm::all_of(llvm::reverse(met), holdsWhenTypical))
          return true;
      }
    }
    moveBy(0);
    return false;
  };
  for (const Relation &given : preferred_) {
    met.push_back(current(given));
    if (holdsWhenTypical(met.back()))
      continue;
    SmallVector<Symbol *> free, larger;
    for (Extent each : symbolsIn(met.back())) {
      Input &input = inputs_[each.symbol()->number];
      if (!input.hasGivenTypical)
        (input.symbol.typical > 1 ? larger : free).push_back(&input.symbol);
    }
    if (search(larger) || search(free) ||
        (larger.size() > 1 && llvm::any_of(larger, [&](Symbol *it) { return search(it); })))
      hasLearnt_ = true;
    else
      met.pop_back();
  }
}

bool Symbols::startOver() {
  // Stopping early is safe: what has not been learnt is checked at run time.
  constexpr int64_t mostRounds = 8;
  if (!hasLearnt_)
    raiseTypicalSizes();
  preferred_.clear();
  timesNamed_.clear();
  next_ = std::ssize(inputs_);
  return std::exchange(hasLearnt_, false) && ++rounds_ < mostRounds;
}

} // namespace tenon::onnx
