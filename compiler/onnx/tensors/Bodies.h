// Building blocks for scalar bodies: constants, branches, comparisons and searches.
#pragma once

#include "ir/builders/GraphBuilder.h"

namespace tenon::onnx {

/// `scalar` as a constant in `body`. A denormal becomes 0, as it does in a kernel's arithmetic.
Expr constantIn(const Body &body, mlir::TypedAttr scalar);

/// `x` as a tensor stores it: a condition becomes a bool's i8, and anything else stays as it is.
Expr asElement(Expr x);

/// The i64 1 if `condition` holds, and otherwise 0.
Expr oneIf(Expr condition);

/// What `step` gives if `condition` holds, and otherwise `unchanged`. A loop that may end early
/// carries a flag, and puts its work under this.
SmallVector<Expr> onlyIf(Expr condition, ArrayRef<Expr> unchanged,
                         function_ref<SmallVector<Expr>()> step);
void onlyIf(Expr condition, function_ref<void()> step);

/// A signed integer of the same width that orders as the float `x` does. The two zeros are equal,
/// and every NaN is the largest integer. An integer is its own ordinal.
Expr ordinalOf(Expr x);

/// The first index below `count` at which `holds`, which is then true at all later ones; or
/// `count`. It is a binary search with no branches, of `count` < 2^`steps` elements.
Expr firstWhere(const Body &body, Expr count, int64_t steps, function_ref<Expr(Expr)> holds);

} // namespace tenon::onnx
