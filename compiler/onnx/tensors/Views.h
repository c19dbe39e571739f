// Rearranging tensors. Axes may count from the end.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

Tensor reshape(const Tensor &x, ArrayRef<Extent> shape);

/// Puts `extents` in place of the dimensions [begin, end).
Tensor regroup(const Tensor &x, int64_t begin, int64_t end, ArrayRef<Extent> extents);

/// Merges the dimensions [begin, end) into one, which is new if there are none.
Tensor merge(const Tensor &x, int64_t begin, int64_t end);
Tensor flatten(const Tensor &x);

/// Cuts `axis` into `parts` and what each holds.
Tensor divide(const Tensor &x, int64_t axis, Extent parts);

/// `x` as [all before `axis`, `axis`, all after it].
Tensor around(const Tensor &x, int64_t axis);
Tensor unsqueeze(const Tensor &x, int64_t axis);

/// Lays the elements of `x` along `axis` of a tensor of `rank` whose other extents are 1.
Tensor along(const Tensor &x, int64_t axis, int64_t rank);

Tensor transpose(const Tensor &x, ArrayRef<int64_t> permutation);
Tensor moveAxis(const Tensor &x, int64_t from, int64_t to);
Tensor swapLast(const Tensor &x);

/// `start` is the length that lies before the first element taken. Where the range is open, the
/// caller sees to it that it lies inside the axis.
Tensor slice(const Tensor &x, int64_t axis, Extent start, Extent count, int64_t step = 1);

/// The same, but requires it.
Tensor sliceWithin(const Tensor &x, int64_t axis, Extent start, Extent count);

Tensor reverse(const Tensor &x, int64_t axis);

/// One position along `axis`, without that dimension.
Tensor pick(const Tensor &x, int64_t axis, Extent index);

/// The shape that `a` and `b` broadcast to, as in NumPy.
Shape commonShape(Graph &graph, ArrayRef<Extent> a, ArrayRef<Extent> b);

/// A view, unless an open extent of `x` that differs from its target may be 1: that takes a copy.
Tensor broadcast(const Tensor &x, ArrayRef<Extent> shape);

/// The shape of `x` with another extent along `axis`.
Shape withExtent(const Tensor &x, int64_t axis, Extent extent);

/// Gives each position along `axis` `times` in a row.
Tensor repeat(const Tensor &x, int64_t axis, Extent times);

/// Cuts `axis` into pieces of `sizes`, which must add up to its extent.
std::vector<Tensor> split(const Tensor &x, int64_t axis, ArrayRef<Extent> sizes);

Tensor concat(ArrayRef<Tensor> parts, int64_t axis);
Tensor stack(ArrayRef<Tensor> parts, int64_t axis);

/// Adds copies of the scalar `filler`, or of 0, along `axis`. A negative count crops.
Tensor pad(const Tensor &x, int64_t axis, Extent before, Extent after, const Tensor &filler = {});

/// `begin`, `begin` + 1, ..., `end` - 1.
Integers axesBetween(int64_t begin, int64_t end);

Shape joined(ArrayRef<Extent> first, ArrayRef<Extent> second, ArrayRef<Extent> third = {});
Integers joined(ArrayRef<int64_t> first, ArrayRef<int64_t> second, ArrayRef<int64_t> third = {});

} // namespace tenon::onnx
