#include "compiler/onnx/sizes/Broadcasting.h"

#include "compiler/onnx/sizes/Symbols.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"
#include "ir/extents/Formula.h"

namespace tenon::onnx {
namespace {

/// The first of `parts` that is not 1.
Extent firstAboveOne(ArrayRef<Extent> parts) {
  return parts.size() == 1 ? parts[0]
                           : ifEqual(parts[0], 1, firstAboveOne(parts.drop_front()), parts[0]);
}

/// Requires that `extent` is 1 or `common`. `mismatch` is a format for the two shapes.
void requireFit(Graph &graph, Extent extent, Extent common, std::string mismatch,
                ArrayRef<Extent> a, ArrayRef<Extent> b) {
  if (extent == 1 || extent == common)
    return;
  Relation fits = isEqual(extent, common).unlessEqual(extent, 1);
  if (isFixed({extent, common}))
    refuse(mismatch.c_str(), toString(a), toString(b));
  mismatch += ": {2} is neither 1 nor {3}";
  require(graph, fits, mismatch.c_str(), a, b, fits.value, common);
}

/// A copy of `x` in `shape`, which repeats it along each axis where only the run tells if it is 1.
Tensor stretch(const Tensor &x, ArrayRef<Extent> shape) {
  return generate(*x.graph, x.type, shape, {}, x, [&](const Body &body) {
    SmallVector<Expr> position = positionIn(body, x.rank());
    for (auto [index, from, to] : llvm::zip(position, x.shape(), shape))
      if (from != to)
        index = index * ifEqual(from, 1, 0, 1);
    return body.read(body.tables[0], position);
  });
}

} // namespace

bool mayBeOne(Extent extent) { return !isEqual(extent, 1).surelyFails(); }

Shape broadcastParts(Extent common) {
  const Formula *formula = common.formula();
  if (!formula || formula->kind != Formula::IfZero)
    return {common};
  Extent test = formula->operands[0], first = formula->operands[2];
  if (test != first - 1 && test != 1 - first)
    return {common};
  return joined(first, broadcastParts(formula->operands[1]));
}

Extent commonExtent(const Graph &graph, Extent a, Extent b) {
  if (a == b || a == 1 || b == 1)
    return a == 1 ? b : a;
  if (!mayBeOne(a) || !mayBeOne(b))
    return mayBeOne(a) ? b : mayBeOne(b) ? a : simplerOf(a, b);
  // A slice of a table of positions is as long as the text, unless the table ends.
  if (a.typical() == b.typical() && (isSurelyAtMost(a, b) || isSurelyAtMost(b, a)))
    return isSurelyAtMost(a, b) ? b : a;
  Shape parts = joined(broadcastParts(a), broadcastParts(b));
  llvm::sort(parts, comesBefore);
  parts.erase(llvm::unique(parts), parts.end());
  for (Extent part : Shape(parts)) {
    Shape others = parts;
    llvm::erase(others, part);
    if (!others.empty() && graph.symbols.yieldsTo(part, firstAboveOne(others)))
      parts = others;
  }
  return firstAboveOne(parts);
}

Shape commonShape(Graph &graph, ArrayRef<Extent> a, ArrayRef<Extent> b) {
  Shape shape(a.size() < b.size() ? b : a);
  for (auto [extent, left, right] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(a), llvm::reverse(b))) {
    extent = commonExtent(graph, left, right);
    for (Extent each : {left, right})
      requireFit(graph, each, extent, "shapes {0} and {1} do not broadcast together", a, b);
  }
  return shape;
}

Tensor broadcast(const Tensor &x, ArrayRef<Extent> shape) {
  Graph &graph = *x.graph;
  requireShape(graph, shape);
  if (shape == x.shape())
    return x;
  const char *mismatch = "shape {0} does not broadcast to {1}";
  if (x.rank() > std::ssize(shape))
    refuse(mismatch, toString(x.shape()), toString(shape));
  // `own` is the shape that the axes which are surely not 1 must have, and `full` that of all.
  Shape own(x.shape()), full(x.shape());
  for (auto [from, to, equal, stretched] :
       llvm::zip(x.shape(), shape.take_back(x.rank()), own, full)) {
    if (from == 1)
      continue;
    requireFit(graph, from, to, mismatch, x.shape(), shape);
    stretched = to;
    equal = to != 1 && mayBeOne(from) ? from : to;
  }
  if (productOf(shape) == 0)
    return fill(graph, x.type, shape, 0);
  Tensor source = assumeShape(x, own);
  if (own != full)
    source = stretch(source, full);
  return source.with(graph.ops().broadcast(source.value, shape));
}

} // namespace tenon::onnx
