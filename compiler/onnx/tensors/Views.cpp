#include "compiler/onnx/tensors/Views.h"

#include "compiler/onnx/tensors/Known.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace tenon::onnx {
namespace {

Tensor empty(const Tensor &like, ArrayRef<Extent> shape) {
  return fill(*like.graph, like.type, shape, 0);
}

Shape withExtent(const Tensor &x, int64_t axis, Extent extent) {
  Shape shape(x.shape());
  shape[x.axis(axis)] = extent;
  return shape;
}

void checkRange(const Tensor &x, int64_t begin, int64_t end) {
  if (begin < 0 || begin > end || end > x.rank())
    refuse("shape {0} has too few dimensions", toString(x.shape()));
}

/// Applies `view` to `x`, and to its stored bits, so that moving half floats converts nothing.
Tensor viewed(const Tensor &x, function_ref<Value(Value)> view) {
  Tensor result = x.with(view(x.value));
  if (x.bits)
    result.bits = view(x.bits);
  return result;
}

} // namespace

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
  checkShape(shape);
  if (countOf(shape) != x.count())
    refuse("shape {0} cannot be reshaped to {1}", toString(x.shape()), toString(shape));
  if (shape == x.shape())
    return x;
  if (x.count() == 0)
    return empty(x, shape);
  return viewed(x, [&](Value it) { return x.graph->ops().reshape(it, shape); });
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
  if (parts <= 0 || x.extent(axis) % parts != 0)
    refuse("axis {0} of shape {1} cannot be cut into {2} equal parts", axis, toString(x.shape()),
           parts);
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
  Tensor result = x;
  for (Value *value : {&result.value, &result.bits, &result.quantized, &result.scale})
    if (*value)
      *value = x.graph->ops().transpose(*value, order);
  return result;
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
  Integers starts(x.rank(), 0), steps(x.rank(), 1);
  checkShape(shape);
  if (countOf(shape) == 0)
    return empty(x, shape);
  starts[axis] = start.fixed();
  steps[axis] = count == 1 ? 1 : step;
  auto inside = [&](Extent index) { return index >= 0 && index < x.extent(axis); };
  if (!inside(start) || !inside(start + (count - 1) * steps[axis]))
    refuse("axis {0} of shape {1} does not hold {2} elements from {3}", axis, toString(x.shape()),
           count, start);
  return viewed(
      x, [&](Value it) { return x.graph->ops().slice(it, asExtents(starts), steps, shape); });
}

Tensor reverse(const Tensor &x, int64_t axis) {
  return slice(x, axis, x.extent(axis) - 1, x.extent(axis), -1);
}

Tensor pick(const Tensor &x, int64_t axis, int64_t index) {
  return regroup(slice(x, axis, index, 1), x.axis(axis), x.axis(axis) + 1, {});
}

Shape commonShape(ArrayRef<Extent> a, ArrayRef<Extent> b) {
  Shape shape(a.size() < b.size() ? b : a);
  for (auto [extent, left, right] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(a), llvm::reverse(b))) {
    if (left != right && left != 1 && right != 1)
      refuse("shapes {0} and {1} do not broadcast together", toString(a), toString(b));
    extent = left == 1 ? right : left;
  }
  return shape;
}

Tensor broadcast(const Tensor &x, ArrayRef<Extent> shape) {
  checkShape(shape);
  if (ArrayRef(commonShape(x.shape(), shape)) != shape)
    refuse("shape {0} does not broadcast to {1}", toString(x.shape()), toString(shape));
  if (shape == x.shape())
    return x;
  if (countOf(shape) == 0)
    return empty(x, shape);
  return viewed(x, [&](Value it) { return x.graph->ops().broadcast(it, shape); });
}

Tensor repeat(const Tensor &x, int64_t axis, Extent times) {
  axis = x.axis(axis);
  if (times == 1)
    return x;
  Tensor spaced = unsqueeze(x, axis + 1);
  return merge(broadcast(spaced, withExtent(spaced, axis + 1, times)), axis, axis + 2);
}

std::vector<Tensor> split(const Tensor &x, int64_t axis, ArrayRef<Extent> sizes) {
  std::vector<Tensor> parts;
  Extent start = 0;
  for (Extent size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  if (start != x.extent(axis))
    refuse("pieces of {0} do not add up to extent {1}", toString(sizes), x.extent(axis));
  return parts;
}

Tensor concat(ArrayRef<Tensor> parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  // PyTorch lets an empty vector stand beside tensors of any rank.
  auto isPlaceholder = [](const Tensor &part) { return part.rank() == 1 && part.count() == 0; };
  const Tensor *first = llvm::find_if_not(parts.drop_back(), isPlaceholder);
  axis = first->axis(axis);
  Shape shape = withExtent(*first, axis, 0);
  SmallVector<Value> values, bits;
  for (const Tensor &part : parts) {
    if (isPlaceholder(part))
      continue;
    checkSameType(*first, part);
    if (part.rank() != first->rank() || withExtent(part, axis, shape[axis]) != shape)
      refuse("shapes {0} and {1} cannot be joined along axis {2}", toString(first->shape()),
             toString(part.shape()), axis);
    shape[axis] += part.extent(axis);
    if (part.count() == 0)
      continue;
    values.push_back(part.value);
    if (part.bits && part.type == first->type)
      bits.push_back(part.bits);
  }
  checkShape(shape);
  if (values.empty())
    return empty(*first, shape);
  Tensor result = first->with(first->graph->ops().concat(values, axis));
  if (bits.size() == values.size())
    result.bits = first->graph->ops().concat(bits, axis);
  return result;
}

Tensor stack(ArrayRef<Tensor> parts, int64_t axis) {
  return concat(
      llvm::map_to_vector<4>(parts, [&](const Tensor &it) { return unsqueeze(it, axis); }), axis);
}

Tensor pad(const Tensor &x, int64_t axis, Extent before, Extent after, const Tensor &filler) {
  for (Extent count : {before, after})
    require(count >= -limits::elements && count <= limits::elements, "padding {0} is too large",
            count);
  Extent extent = x.extent(axis), total = before + extent + after;
  require(total >= 0, "padding by {0} and {1} crops more than the {2} elements there are", before,
          after, extent);
  Extent start = maximum(-before, 0), leading = std::clamp<Extent>(before, 0, total);
  Extent kept = std::clamp<Extent>(extent - start, 0, total - leading);
  auto margin = [&](Extent count) {
    Shape shape = withExtent(x, axis, count);
    return filler ? broadcast(reshape(filler, {}), shape) : fill(*x.graph, x.type, shape, 0);
  };
  return concat({margin(leading), slice(x, axis, start, kept), margin(total - leading - kept)},
                axis);
}

} // namespace tenon::onnx
