#include "passes/lowering/ConcatParts.h"

#include "ir/Choices.h"
#include "ir/support/Invariant.h"

namespace tenon {

std::optional<Layout> rootLayoutFor(Value value, const Layout &layout) {
  std::optional<Layout> needed = layoutBefore(viewsOf(value), layout);
  auto concat = rootOf(value).getDefiningOp<ConcatOp>();
  if (needed && concat && needed->dimensions[concat.getAxis()].size() > 1)
    return std::nullopt;
  return needed;
}

SmallVector<Layout, 2> partLayoutsOf(ConcatOp concat, const Layout &whole) {
  Shape starts(rankOf(concat), 0);
  Integers steps(rankOf(concat), 1);
  SmallVector<Layout, 2> parts;
  for (Value input : concat.getInputs()) {
    parts.push_back(unwrap(whole.sliced(starts, steps, shapeOf(input))));
    starts[concat.getAxis()] += shapeOf(input)[concat.getAxis()];
  }
  return parts;
}

bool liesAt(Value value, Value root, const Layout &layout) {
  return rootOf(value) == root && layoutOf(value) == layout;
}

} // namespace tenon
