// The sizes at which a model with open dimensions is measured. One record serves every size, so a
// candidate is judged by its mean time over a few: the typical one, a smaller and a larger.
#pragma once

#include "compiler/Options.h"
#include "ir/Layout.h"

namespace tenon::autotune {

/// The open sizes of one run. A symbol that is not listed has its typical size.
struct Sizes {
  int64_t of(Extent extent) const;
  Shape of(ArrayRef<Extent> shape) const;
  Layout of(const Layout &layout) const;

  /// Whether every symbol of `extent` is listed.
  bool decide(Extent extent) const;

  bool operator==(const Sizes &) const = default;

  std::map<int64_t, int64_t> bySymbol; ///< by its number
};

/// The sizes of the `given` inputs, if there are any. Otherwise those around the typical ones that
/// the model's own requirements allow. A model of fixed shape has one, which is empty.
std::vector<Sizes> sizesToMeasure(FuncOp model, const std::map<std::string, ConstantInput> &given);

/// `layout`, with each of its extents replaced by what `replace` gives for it.
Layout withExtents(Layout layout, function_ref<Extent(Extent)> replace);

} // namespace tenon::autotune
