#include "autotune/tasks/Sizes.h"

#include "ir/ControlFlow.h"

namespace tenon::autotune {
namespace {

/// Each open dimension of the inputs, with the size that `choose` gives it.
Sizes sizesOfInputs(FuncOp model, function_ref<int64_t(const Symbol &)> choose) {
  SmallVector<Extent> symbols;
  for (Value input : model.getArguments())
    for (Extent extent : shapeOf(input))
      extent.collectSymbols(symbols);
  Sizes sizes;
  for (Extent each : symbols)
    sizes.bySymbol[each.symbol()->number] = choose(*each.symbol());
  return sizes;
}

/// Odd, so that the code for remainders is measured too.
Sizes scaled(FuncOp model, int64_t eighths) {
  return sizesOfInputs(model, [&](const Symbol &symbol) {
    return std::clamp(symbol.typical * eighths / 8 | 1, symbol.min, symbol.max);
  });
}

bool meetsRequirements(FuncOp model, const Sizes &sizes) {
  return llvm::all_of(model.getOps<RequireOp>(), [&](RequireOp rule) {
    Shape parts{rule.getLow(), rule.getValue(), rule.getHigh()};
    return !llvm::all_of(parts, [&](Extent part) { return sizes.decide(part); }) ||
           llvm::is_sorted(sizes.of(parts));
  });
}

} // namespace

int64_t Sizes::of(Extent extent) const {
  auto sizeOf = [&](Extent symbol) -> Extent {
    auto listed = bySymbol.find(symbol.symbol()->number);
    return listed == bySymbol.end() ? symbol.typical() : listed->second;
  };
  return extent.substituted(sizeOf).fixed();
}

Shape Sizes::of(ArrayRef<Extent> shape) const {
  return Shape(llvm::map_range(shape, [&](Extent extent) { return Extent(of(extent)); }));
}

Layout Sizes::of(const Layout &layout) const {
  return withExtents(layout, [&](Extent extent) { return of(extent); });
}

bool Sizes::decide(Extent extent) const {
  SmallVector<Extent> symbols;
  extent.collectSymbols(symbols);
  return llvm::all_of(symbols,
                      [&](Extent symbol) { return bySymbol.contains(symbol.symbol()->number); });
}

std::vector<Sizes> sizesToMeasure(FuncOp model, const std::map<std::string, ConstantInput> &given) {
  std::vector<Sizes> all{sizesOfInputs(model, std::mem_fn(&Symbol::typical))};
  for (mlir::BlockArgument input : model.getArguments()) {
    auto name = model.getArgAttrOfType<mlir::StringAttr>(input.getArgNumber(), port::name);
    auto found = name ? given.find(name.str()) : given.end();
    if (found == given.end())
      continue;
    for (auto [extent, size] : llvm::zip(shapeOf(input), found->second.shape))
      if (const Symbol *symbol = extent.symbol())
        all.front().bySymbol[symbol->number] = std::clamp(size, symbol->min, symbol->max);
  }
  if (!given.empty())
    return all;
  for (int64_t eighths : {3, 11})
    if (Sizes other = scaled(model, eighths);
        !llvm::is_contained(all, other) && meetsRequirements(model, other))
      all.push_back(other);
  return all;
}

Layout withExtents(Layout layout, function_ref<Extent(Extent)> replace) {
  layout.offset = replace(layout.offset);
  for (Factors &factors : layout.dimensions)
    for (Factor &factor : factors)
      factor = {replace(factor.extent), replace(factor.stride)};
  return layout;
}

} // namespace tenon::autotune
