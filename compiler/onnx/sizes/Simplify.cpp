#include "compiler/onnx/sizes/Simplify.h"

#include "ir/extents/Formula.h"

namespace tenon::onnx {
namespace {

Extent replaced(Extent extent, Extent symbol, Extent by) {
  return extent.substituted([&](Extent it) { return it == symbol ? by : it; });
}

int64_t depthOf(Extent extent) { return extent.isFixed() ? -1 : extent.formula()->depth; }

/// The same, for the sizes of `symbol` below `large`.
Extent withoutCasesBelow(Extent extent, Extent symbol, int64_t large) {
  Symbol range = *symbol.symbol();
  range.min = large;
  range.typical = std::max(range.typical, large);
  Extent narrow = Extent::of(symbol.formula()->context, range);
  Extent general = replaced(replaced(extent, symbol, narrow), narrow, symbol);
  for (Extent candidate : {general, maximum(general, 0)}) {
    auto agreesAt = [&](int64_t size) {
      return replaced(candidate, symbol, size) == replaced(extent, symbol, size);
    };
    if (depthOf(candidate) < depthOf(extent) &&
        llvm::all_of(llvm::seq(symbol.lowest(), large), agreesAt))
      return candidate;
  }
  return extent;
}

} // namespace

Extent withoutSmallCases(Extent extent) {
  llvm::SmallVector<Extent> symbols;
  extent.collectSymbols(symbols);
  for (Extent symbol : symbols)
    for (int64_t small : {1, 2, 4, 16})
      if (depthOf(extent) > 0 && symbol.lowest() + small < symbol.highest())
        extent = withoutCasesBelow(extent, symbol, symbol.lowest() + small);
  return extent;
}

} // namespace tenon::onnx
