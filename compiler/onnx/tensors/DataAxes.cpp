#include "compiler/onnx/tensors/DataAxes.h"

#include "compiler/onnx/routines/Sorting.h"
#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Indexing.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

/// For each of `rank` axes, 1 if `axes` names it, and otherwise 0.
Tensor flagsOf(const Tensor &axes, int64_t rank) {
  return perAxis(fill(*axes.graph, DType::Int64, {countOfAxes(axes)}, 1), axes, rank, 0);
}

/// The first `count` of the axes that are not among `axes`, and then of those that are.
Tensor othersFirst(const Tensor &axes, int64_t rank, int64_t count) {
  return topPositions(flagsOf(axes, rank), 0, count, false);
}

/// Extents that are each 1 or one of those of `x`.
Shape rearrangedExtents(const Tensor &x, const Tensor &extents) {
  Extent largest = 1;
  for (Extent extent : x.shape())
    largest = maximum(largest, extent);
  return sizesFrom(extents, "an extent", {.max = largest});
}

Tensor shapeTensor(const Tensor &x) { return constant(*x.graph, x.shape()); }

} // namespace

int64_t countOfAxes(const Tensor &axes) {
  int64_t count = fixedSize(*axes.graph, axes.count(), "the number of axes");
  limitRank(count);
  return count;
}

Tensor perAxis(const Tensor &values, const Tensor &axes, int64_t rank, double fallback) {
  Graph &graph = *axes.graph;
  int64_t count = countOfAxes(axes);
  require(count <= rank, "it has {0} axes, but the rank is {1}", count, rank);
  Tensor given = reshape(castTo(values, DType::Int64), {count});
  Tensor places = flatten(checkBetween(axes, -rank, rank - 1, "an axis"));
  return generate(graph, DType::Int64, Extent(rank), {}, {places, given}, [&](const Body &body) {
    Expr value = body.integer(std::llround(fallback)), times = body.integer(0);
    for (int64_t entry = 0; entry < count; ++entry) {
      Expr place = body.read(body.tables[0], body.integer(entry));
      Expr isHere = equal(place, body.index(0)) | equal(place + rank, body.index(0));
      value = select(isHere, body.read(body.tables[1], body.integer(entry)), value);
      times = select(isHere, times + 1, times);
    }
    CheckOp::create(body.builder, body.location, times <= 1, "an axis is given twice");
    return value;
  });
}

Shape shapeWithout(const Tensor &x, const Tensor &axes) {
  Tensor kept = othersFirst(axes, x.rank(), x.rank() - countOfAxes(axes));
  return rearrangedExtents(x, gather(shapeTensor(x), kept, 0));
}

Shape shapeWithOnes(const Tensor &x, const Tensor &axes) {
  Tensor one = fill(*x.graph, DType::Int64, {}, 1);
  return rearrangedExtents(x, where(flagsOf(axes, x.rank()), one, shapeTensor(x)));
}

Shape shapeWithNew(const Tensor &x, const Tensor &axes) {
  int64_t rank = x.rank() + countOfAxes(axes);
  if (x.rank() == 0)
    return Shape(rank, 1);
  return rearrangedExtents(x, perAxis(shapeTensor(x), othersFirst(axes, rank, x.rank()), rank, 1));
}

Tensor withAxesLast(const Tensor &x, const Tensor &axes) {
  Graph &graph = *x.graph;
  Tensor order = othersFirst(axes, x.rank(), x.rank());
  Shape shape = rearrangedExtents(x, gather(shapeTensor(x), order, 0)), strides;
  for (int64_t d = 0; d < x.rank(); ++d)
    strides.push_back(productOf(x.shape().drop_front(d + 1)));
  Tensor tables[] = {flatten(x), gather(constant(graph, strides), order, 0)};
  return generate(graph, x.type, shape, {}, tables, [&](const Body &body) {
    Expr offset = body.integer(0);
    for (int64_t d = 0; d < x.rank(); ++d) {
      Expr stride = body.read(body.tables[1], body.integer(d));
      offset = offset + body.index(d) * stride;
    }
    return body.read(body.tables[0], offset);
  });
}

Tensor around(const Tensor &x, const Tensor &axis) {
  Graph &graph = *x.graph;
  Tensor chosen = checkIndices(reshape(axis, {}), x.rank());
  Tensor extents = generate(graph, DType::Int64, Extent(3), chosen, {}, [&](const Body &body) {
    Expr product = body.integer(1);
    for (auto [d, extent] : llvm::enumerate(x.shape())) {
      Expr part = clamp(d - body.inputs[0], -1, 1) + 1;
      product = select(equal(part, body.index(0)), product * extent, product);
    }
    return product;
  });
  Extent largest =
      productOf(Shape(llvm::map_range(x.shape(), [](Extent it) { return maximum(it, 1); })));
  return reshape(x, sizesFrom(extents, "an extent", {.max = largest}));
}

} // namespace tenon::onnx
