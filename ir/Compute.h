// The op of Compute.td, and the same facts in a form that is easy to read and to change.
#pragma once

#include "ir/builders/GraphBuilder.h"

#define GET_OP_CLASSES
#include "ir/Compute.h.inc"

namespace tenon {

/// An offset plus a multiple of each axis.
struct AffineIndex {
  Integers coefficients;
  Extent offset = 0;

  /// Just `axis`, of `count` axes.
  static AffineIndex of(int64_t axis, size_t count);

  /// The axes that it depends on.
  Integers axes() const;

  /// Its bounds, where the axes have `extents` and none is empty.
  Extent low(ArrayRef<Extent> extents) const;
  Extent high(ArrayRef<Extent> extents) const;
};

/// Where an input is read.
struct Access {
  Value tensor;
  SmallVector<AffineIndex, 4> indices;
  mlir::TypedAttr fill = nullptr; ///< what lies outside the tensor, if an index may get there

  bool uses(int64_t axis) const;

  /// The dimensions whose indices depend on `axis`.
  Integers dimensionsAlong(int64_t axis) const;

  /// Whether the index of `dimension` is in range wherever the axes have `extents`.
  bool staysInside(int64_t dimension, ArrayRef<Extent> extents) const;
};

/// All of a `tenon.compute` but its body and its epilogue.
struct Computation {
  static Computation of(ComputeOp op);

  /// The body's inputs are the accesses' elements. Those that the term does not need are dropped.
  Value build(const GraphBuilder &graph, function_ref<Expr(const Body &)> term) const;

  ArrayRef<Extent> shape() const { return ArrayRef(extents).take_front(rank); }
  ArrayRef<Extent> reduction() const { return ArrayRef(extents).drop_front(rank); }
  int64_t axisCount() const { return std::ssize(extents); }
  bool isReduction(int64_t axis) const { return axis >= rank; }

  Combiner combiner;
  Shape extents; ///< of all the axes
  int64_t rank;  ///< of the result, whose axes come first
  SmallVector<Access, 2> accesses;
  SmallVector<Value> tables;
};

/// What the body of `op` yields.
Value termOf(ComputeOp op);

/// The extents that a kernel has apart from its tensors and its body: a program's grid, or the
/// reduction axes and the offsets of a compute.
Shape ownExtentsOf(Operation *kernel);

void registerCompute(TenonDialect &dialect);

} // namespace tenon
