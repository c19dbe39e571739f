// Small tensors whose elements are sizes: reading them as extents, and making them from extents.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// An int64 scalar. `constant` makes a vector.
Tensor scalarOf(Graph &graph, Extent extent);

/// The elements of `x` in row-major order, each if it is a whole number that follows from
/// constants and sizes. A bool is 0 or 1. Refuses unless the count of `x` is fixed.
SmallVector<std::optional<Extent>> formulasOf(const Tensor &x);

/// All of them, if `x` is small and all are such.
std::optional<Shape> extentsIfKnown(const Tensor &x);

/// The integers `start`, `start` + `step`, ... along the one axis of `shape` that is not 1.
struct Series {
  Extent start;
  int64_t step;
  Shape shape;
};

/// The series of open length that `x` is, or is a broadcast of, as the positions of tokens are.
std::optional<Series> seriesOf(const Tensor &x);

/// What is known of a size that comes from data. The run fails if it is outside the range.
struct SizeRange {
  Extent min = 0, max = largestSize;
  std::optional<int64_t> typical;
};

/// The one element of `x`, as a formula or else as a new symbol. `role` names it in messages.
Extent sizeFrom(const Tensor &x, StringRef role, const SizeRange &range = {});

/// Each element of `x`, likewise.
Shape sizesFrom(const Tensor &x, StringRef role, const SizeRange &range = {});

/// The same for numbers that may be negative, as pads may.
Shape offsetsFrom(const Tensor &x, StringRef role);

/// A new symbol, which the caller has an op give a value.
Extent newSymbol(Graph &graph, StringRef name, const SizeRange &range = {});

/// `x`, made anew from its formulas if it has them. So what is fixed in a shape is a constant, and
/// the ops that computed it are dead.
Tensor simplified(const Tensor &x);

} // namespace tenon::onnx
