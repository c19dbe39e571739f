// One kernel cut out of its graph, with its real weights, and with its other tensors in the layouts
// that they have there. It belongs to no MLIR context, so any thread can compile it.
#pragma once

#include "ir/Layout.h"

namespace tenon::autotune {

class ExtractedKernel {
public:
  /// The graph's weights must outlive this. `layoutOfRoot` must give layouts without gaps.
  ExtractedKernel(Operation *kernel, function_ref<Layout(Value)> layoutOfRoot);

  /// A module of one function, whose first result is written in `layout`.
  mlir::OwningOpRef<mlir::ModuleOp> instantiate(mlir::MLIRContext &context,
                                                const Layout &layout) const;

  /// The layout that the first result has in the graph.
  const Layout &resultLayout() const { return resultLayout_; }

  /// Those that it depends on, in the graph's context. Each has an empty input that gives its size.
  ArrayRef<Extent> symbols() const { return symbols_; }

private:
  std::string text_; ///< the IR, in which the weights are arguments
  /// By the number of the argument, the last first so that erasing one renumbers no other.
  std::map<unsigned, ArrayRef<char>, std::greater<>> weights_;
  Layout resultLayout_;
  SmallVector<Extent> symbols_;
};

} // namespace tenon::autotune
