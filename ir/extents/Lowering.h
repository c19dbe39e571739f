// Computes extents at run time, in `arith` ops on i64.
#pragma once

#include "ir/builders/Expr.h"

namespace tenon {

/// Emits each formula once. So every value that it gives must dominate all later requests: copy it
/// to go into a branch or a loop.
class ExtentValues {
public:
  ExtentValues(OpBuilder &builder, Location location) : builder_(&builder), location_(location) {}

  /// Says what `extent`, which is usually a symbol, is at run time.
  void bind(Extent extent, Value value) { values_[extent.formula()] = value; }

  /// Whether each of its symbols is bound.
  bool canCompute(Extent extent) const;

  /// Emits at the builder's position whatever is not yet computed.
  Expr operator()(Extent extent);

private:
  Expr compute(const Formula &formula);

  OpBuilder *builder_;
  Location location_;
  llvm::DenseMap<const Formula *, Value> values_;
};

/// Replaces each `tenon.extent` inside `function` by arithmetic at the function's start.
void lowerExtents(Block &function, ArrayRef<Extent> symbols, ValueRange values);

} // namespace tenon
