#include "compiler/onnx/tensors/Views.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace tenon::onnx {
namespace {

Tensor empty(const Tensor &like, ArrayRef<Extent> shape) {
  return fill(*like.graph, like.type, shape, 0);
}

void checkRange(const Tensor &x, int64_t begin, int64_t end) {
  if (begin < 0 || begin > end || end > x.rank())
    refuse("shape {0} has too few dimensions", toString(x.shape()));
}

/// Reshapes to a count that is not the same formula. The extents that both shapes start and end
/// with are left out, so that the requirement is about the others, whatever the batch is.
Tensor reshapeIfEqual(const Tensor &x, ArrayRef<Extent> shape) {
  ArrayRef<Extent> from = x.shape(), to = shape;
  int64_t begin = 0;
  for (; !from.empty() && !to.empty() && from.front() == to.front(); ++begin)
    from = from.drop_front(), to = to.drop_front();
  while (!from.empty() && !to.empty() && from.back() == to.back())
    from = from.drop_back(), to = to.drop_back();
  require(*x.graph, isEqual(productOf(from), productOf(to)), "shape {0} cannot be reshaped to {1}",
          x.shape(), shape);
  Tensor merged = merge(x, begin, begin + std::ssize(from));
  return reshape(assumeShape(merged, withExtent(merged, begin, productOf(to))), shape);
}

/// Pads by counts whose signs only the run tells, as an indexed copy.
Tensor padEitherWay(const Tensor &x, int64_t axis, Extent before, Extent total,
                    const Tensor &filler) {
  Extent extent = x.extent(axis);
  Tensor outside = filler ? reshape(filler, {}) : fill(*x.graph, x.type, {}, 0);
  checkSameType(x, outside);
  // An axis that may be empty gets an element, which is read and not used.
  Tensor table = isSurelyAtMost(1, extent) ? x : pad(x, axis, 0, 1);
  return generate(*x.graph, x.type, withExtent(x, axis, total), outside, table,
                  [&](const Body &body) {
                    SmallVector<Expr> position = positionIn(body, x.rank());
                    Expr source = position[axis] - before;
                    position[axis] = clamp(source, 0, maximum(extent - 1, 0));
                    Expr element = body.read(body.tables[0], position), isPastStart = source >= 0;
                    return select(isPastStart & (source < extent), element, body.inputs[0]);
                  });
}

} // namespace

Shape withExtent(const Tensor &x, int64_t axis, Extent extent) {
  Shape shape(x.shape());
  shape[x.axis(axis)] = extent;
  return shape;
}

Integers axesBetween(int64_t begin, int64_t end) {
  return llvm::to_vector<5>(llvm::seq(begin, end));
}

Shape joined(ArrayRef<Extent> first, ArrayRef<Extent> second, ArrayRef<Extent> third) {
  return llvm::to_vector_of<Extent, 5>(llvm::concat<const Extent>(first, second, third));
}

Integers joined(ArrayRef<int64_t> first, ArrayRef<int64_t> second, ArrayRef<int64_t> third) {
  return llvm::to_vector_of<int64_t, 5>(llvm::concat<const int64_t>(first, second, third));
}

Tensor reshape(const Tensor &x, ArrayRef<Extent> shape) {
  requireShape(*x.graph, shape);
  if (shape == x.shape())
    return x;
  if (x.count() != productOf(shape))
    return reshapeIfEqual(x, shape);
  if (x.count() == 0)
    return empty(x, shape);
  return x.with(x.graph->ops().reshape(x.value, shape));
}

Tensor regroup(const Tensor &x, int64_t begin, int64_t end, ArrayRef<Extent> extents) {
  checkRange(x, begin, end);
  return reshape(x, joined(x.shape().take_front(begin), extents, x.shape().drop_front(end)));
}

Tensor merge(const Tensor &x, int64_t begin, int64_t end) {
  checkRange(x, begin, end);
  return regroup(x, begin, end, productOf(x.shape().slice(begin, end - begin)));
}

Tensor flatten(const Tensor &x) { return reshape(x, productOf(x.shape())); }

Tensor divide(const Tensor &x, int64_t axis, Extent parts) {
  axis = x.axis(axis);
  const char *uneven = "axis {0} of shape {1} cannot be cut into {2} equal parts";
  require(*x.graph, isAtLeast(parts, 1), uneven, axis, x.shape(), parts);
  require(*x.graph, isEqual(x.extent(axis) % parts, 0), uneven, axis, x.shape(), parts);
  return regroup(x, axis, axis + 1, {parts, x.extent(axis) / parts});
}

Tensor around(const Tensor &x, int64_t axis) {
  axis = x.axis(axis);
  return reshape(x, {productOf(x.shape().take_front(axis)), x.extent(axis),
                     productOf(x.shape().drop_front(axis + 1))});
}

Tensor unsqueeze(const Tensor &x, int64_t axis) {
  axis = checkAxis(axis, x.rank() + 1);
  return merge(x, axis, axis);
}

Tensor along(const Tensor &x, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[checkAxis(axis, rank)] = productOf(x.shape());
  return reshape(x, shape);
}

Tensor transpose(const Tensor &x, ArrayRef<int64_t> permutation) {
  if (std::ssize(permutation) != x.rank())
    refuse("{0} is not a permutation of the axes of shape {1}", toString(permutation),
           toString(x.shape()));
  Integers order = checkAxes(permutation, x.rank());
  if (x.count() == 0)
    return empty(x, mlir::applyPermutation(x.shape(), ArrayRef(order)));
  return x.with(x.graph->ops().transpose(x.value, order));
}

Tensor moveAxis(const Tensor &x, int64_t from, int64_t to) {
  Integers order = axesBetween(0, x.rank());
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, order);
}

Tensor swapLast(const Tensor &x) { return moveAxis(x, -1, -2); }

Tensor slice(const Tensor &x, int64_t axis, Extent start, Extent count, int64_t step) {
  axis = x.axis(axis);
  Shape shape = withExtent(x, axis, count);
  Shape starts(x.rank(), 0);
  Integers steps(x.rank(), 1);
  requireShape(*x.graph, shape);
  if (productOf(shape) == 0)
    return empty(x, shape);
  starts[axis] = start;
  steps[axis] = count == 1 ? 1 : step;
  auto inside = [&](Extent index) { return index >= 0 && index < x.extent(axis); };
  if (isFixed({start, count, x.extent(axis)}) &&
      (!inside(start) || !inside(start + (count - 1) * steps[axis])))
    refuse("axis {0} of shape {1} does not hold {2} elements from {3}", axis, toString(x.shape()),
           count, start);
  if (x.count() == 0)
    return empty(x, shape);
  return x.with(x.graph->ops().slice(x.value, starts, steps, shape));
}

Tensor sliceWithin(const Tensor &x, int64_t axis, Extent start, Extent count) {
  require(*x.graph, isAtLeast(x.extent(axis), start + count),
          "axis {0} of shape {1} does not hold {2} elements from {3}", x.axis(axis), x.shape(),
          count, start);
  return slice(x, axis, start, count);
}

Tensor reverse(const Tensor &x, int64_t axis) {
  return slice(x, axis, x.extent(axis) - 1, x.extent(axis), -1);
}

Tensor pick(const Tensor &x, int64_t axis, Extent index) {
  if (index.isFixed() && x.extent(axis).isOpen())
    require(*x.graph, isAtLeast(x.extent(axis), index + 1),
            "axis {0} of shape {1} has no position {2}", axis, x.shape(), index);
  return regroup(slice(x, axis, index, 1), x.axis(axis), x.axis(axis) + 1, {});
}

Tensor repeat(const Tensor &x, int64_t axis, Extent times) {
  axis = x.axis(axis);
  if (times == 1)
    return x;
  Tensor spaced = unsqueeze(x, axis + 1);
  return merge(broadcast(spaced, withExtent(spaced, axis + 1, times)), axis, axis + 2);
}

std::vector<Tensor> split(const Tensor &x, int64_t axis, ArrayRef<Extent> sizes) {
  Extent total = 0;
  for (Extent size : sizes) {
    requireShape(*x.graph, size);
    total += size;
  }
  require(*x.graph, isEqual(total, x.extent(axis)), "pieces of {0} do not add up to extent {1}",
          sizes, x.extent(axis));
  std::vector<Tensor> parts;
  Extent start = 0;
  for (Extent size : sizes)
    parts.push_back(slice(x, axis, std::exchange(start, start + size), size));
  return parts;
}

Tensor concat(ArrayRef<Tensor> parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  // PyTorch lets an empty vector stand beside tensors of any rank.
  auto isPlaceholder = [](const Tensor &part) { return part.rank() == 1 && part.count() == 0; };
  const Tensor *first = llvm::find_if_not(parts.drop_back(), isPlaceholder);
  axis = first->axis(axis);
  Shape shape = withExtent(*first, axis, 0);
  const char *mismatch = "shapes {0} and {1} cannot be joined along axis {2}";
  auto present = llvm::make_filter_range(parts, std::not_fn(isPlaceholder));
  for (const Tensor &part : present) {
    checkSameType(*first, part);
    if (part.rank() != first->rank())
      refuse(mismatch, toString(first->shape()), toString(part.shape()), axis);
    for (int64_t d = 0; d < part.rank(); ++d) {
      if (d != axis)
        require(*part.graph, isEqual(part.extent(d), first->extent(d)), mismatch, first->shape(),
                part.shape(), axis);
      shape[d] = d == axis ? shape[d] + part.extent(d) : simplerOf(shape[d], part.extent(d));
    }
  }
  SmallVector<Value> values;
  for (const Tensor &given : present) {
    Shape own = shape;
    own[axis] = given.extent(axis);
    Tensor part = assumeShape(given, own);
    if (part.count() == 0)
      continue;
    values.push_back(part.value);
  }
  checkShape(shape);
  if (values.empty())
    return empty(*first, shape);
  return first->with(first->graph->ops().concat(values, axis));
}

Tensor stack(ArrayRef<Tensor> parts, int64_t axis) {
  return concat(
      llvm::map_to_vector<4>(parts, [&](const Tensor &it) { return unsqueeze(it, axis); }), axis);
}

Tensor pad(const Tensor &x, int64_t axis, Extent before, Extent after, const Tensor &filler) {
  for (Extent count : {before, after})
    require(count.isOpen() || (count >= -limits::elements && count <= limits::elements),
            "padding {0} is too large", count);
  Extent extent = x.extent(axis), total = before + extent + after;
  require(*x.graph, isAtLeast(total, 0),
          "padding by {0} and {1} crops more than the {2} elements there are", before, after,
          extent);
  auto hasKnownSign = [](Extent it) { return isSurelyAtMost(0, it) || isSurelyAtMost(it, 0); };
  if (!hasKnownSign(before) || !hasKnownSign(after))
    return padEitherWay(x, x.axis(axis), before, total, filler);
  if (isSurelyAtMost(before, 0) && isSurelyAtMost(after, 0))
    return slice(x, axis, -before, total);
  // A crop at one end may reach into the padding at the other.
  bool cropsStart = !isSurelyAtMost(0, before), cropsEnd = !isSurelyAtMost(0, after);
  Extent kept = cropsStart ? maximum(extent + before, 0)
                : cropsEnd ? maximum(extent + after, 0)
                           : extent;
  Extent start = cropsStart ? -before : 0, leading = cropsStart ? 0
                                                     : cropsEnd ? total - kept
                                                                : before;
  auto margin = [&](Extent count) {
    Shape shape = withExtent(x, axis, count);
    return filler ? broadcast(reshape(filler, {}), shape) : fill(*x.graph, x.type, shape, 0);
  };
  Tensor padded =
      concat({margin(leading), slice(x, axis, start, kept), margin(total - leading - kept)}, axis);
  return assumeShape(padded, withExtent(x, axis, total));
}

} // namespace tenon::onnx
