// A compute with no reduction axes is a map. Its inputs are views wherever they can be, so that it
// fuses with its neighbours. A stencil that reads outside its input gets one map for the interior,
// where no index needs a test, and others for the borders.
#include "passes/compute/Matchers.h"

namespace tenon {
namespace {

/// Below this many elements, more launches cost more than the tests of indices.
constexpr int64_t worthSplitting = 1 << 13;

/// A box of the result. The accesses count from its corner.
struct Part {
  Computation computation;
  Shape corner;

  Part along(int64_t axis, Extent begin, Extent end) const {
    Part part = *this;
    part.corner[axis] += begin;
    part.computation.extents[axis] = end - begin;
    for (Access &access : part.computation.accesses)
      for (AffineIndex &index : access.indices)
        index.offset += begin * index.coefficients[axis];
    return part;
  }
};

Value asMap(const GraphBuilder &graph, ComputeOp op, const Part &part) {
  const Computation &computation = part.computation;
  ArrayRef<Extent> shape = computation.extents;
  auto axes = llvm::to_vector(llvm::seq(computation.rank));
  SmallVector<Value> inputs, tables;
  for (const Access &access : computation.accesses) {
    if (isViewable(access, shape))
      inputs.push_back(viewOf(graph, access, shape, axes));
    else
      tables.push_back(access.tensor);
  }
  tables.append(computation.tables);
  return graph.map(shape, inputs, tables, [&](const Body &body) {
    SmallVector<Expr> local, point;
    for (int64_t axis : axes) {
      local.push_back(body.index(axis));
      point.push_back(local.back() + part.corner[axis]);
    }
    ArrayRef<Expr> elements = body.inputs;
    ArrayRef<Value> indexed = body.tables;
    SmallVector<Value> arguments;
    for (const Access &access : computation.accesses)
      arguments.push_back(isViewable(access, shape)
                              ? elements.consume_front()
                              : readAt(body, access, indexed.consume_front(), local, shape));
    llvm::append_range(arguments, indexed);
    return inlineTerm(body, op, arguments, point);
  });
}

/// The positions along `axis` at which the indices that depend on it alone are in range.
std::pair<Extent, Extent> interiorAlong(const Computation &computation, int64_t axis) {
  Extent begin = 0, end = computation.extents[axis];
  for (const Access &access : computation.accesses) {
    for (auto [index, extent] : llvm::zip(access.indices, shapeOf(access.tensor))) {
      int64_t step = index.coefficients[axis];
      if (!access.fill || step <= 0 || index.axes().size() > 1)
        continue;
      begin = maximum(begin, ceilDiv(-index.offset, step));
      end = minimum(end, ceilDiv(extent - index.offset, step));
    }
  }
  return {begin, end};
}

Value splitFrom(const GraphBuilder &graph, ComputeOp op, const Part &part, int64_t axis) {
  if (axis == part.computation.rank)
    return asMap(graph, op, part);
  Extent extent = part.computation.extents[axis];
  auto [begin, end] = interiorAlong(part.computation, axis);
  if (!isFixed({begin, end, extent}) || 2 * (end - begin) < extent)
    return splitFrom(graph, op, part, axis + 1);
  SmallVector<Value> parts;
  if (begin > 0)
    parts.push_back(asMap(graph, op, part.along(axis, 0, begin)));
  parts.push_back(splitFrom(graph, op, part.along(axis, begin, end), axis + 1));
  if (end < extent)
    parts.push_back(asMap(graph, op, part.along(axis, end, extent)));
  return graph.concat(parts, axis);
}

} // namespace

Value asMaps(const GraphBuilder &graph, ComputeOp op) {
  Part whole{Computation::of(op), Shape(rankOf(op), 0)};
  bool isLarge = productOf(shapeOf(op)).typical() >= worthSplitting;
  return isLarge ? splitFrom(graph, op, whole, 0) : asMap(graph, op, whole);
}

} // namespace tenon
