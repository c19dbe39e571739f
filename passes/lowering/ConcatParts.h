// Where the inputs of a concat belong in its result.
#pragma once

#include "ir/Layout.h"

namespace tenon {

/// The layout that the root of `value` needs for `value` to have `layout`. Null if there is none,
/// or if the root is a concat that could then not give each input a slice to write.
std::optional<Layout> rootLayoutFor(Value value, const Layout &layout);

/// The layout of each input, if the result has the layout `whole`.
SmallVector<Layout, 2> partLayoutsOf(ConcatOp concat, const Layout &whole);

/// Whether `value` is just the elements that `layout` finds in the memory of `root`.
bool liesAt(Value value, Value root, const Layout &layout);

} // namespace tenon
