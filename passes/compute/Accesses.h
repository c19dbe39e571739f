// Accesses as views, and computations on other axes.
#pragma once

#include "ir/builders/Terms.h"

namespace tenon {

/// Whether views can give the elements of `access` a dimension for each axis. That is so if it
/// stays in range and meets no element twice, unlike a window, and follows no diagonal.
bool isViewable(const Access &access, ArrayRef<Extent> extents);

/// That view, with its dimensions in the order of `axes`. It repeats along those it does not use.
Value viewOf(const GraphBuilder &graph, const Access &access, ArrayRef<Extent> extents,
             ArrayRef<int64_t> axes);

/// The axes that `access` uses, in the order of its memory.
Integers axesOf(const Access &access);

/// `tensor`, whose dimensions are `axes`, with those in rising order and then as `shape`.
Value inAxisOrder(const GraphBuilder &graph, Value tensor, ArrayRef<int64_t> axes,
                  ArrayRef<Extent> shape);

Shape extentsAlong(ArrayRef<Extent> extents, ArrayRef<int64_t> axes);

/// Whether the term of `op` follows from its inputs' elements alone.
bool isPointwise(ComputeOp op);

/// Puts `value` in the place of `op`, and erases that.
void replace(ComputeOp op, Value value);

} // namespace tenon
