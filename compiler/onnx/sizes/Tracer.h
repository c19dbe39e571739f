// Follows one element of a tensor back through the ops that compute it, and gives it as a formula
// of sizes. So the shape arithmetic of a model needs no second definition of any operator.
#pragma once

#include "compiler/onnx/sizes/Fraction.h"
#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// An element of a tensor. Its position may be open only if the tensor has one axis that is not 1.
struct Element {
  Value tensor;
  Extent position; ///< in row-major order
};

class Tracer {
public:
  explicit Tracer(Graph &graph) : graph_(graph) {}

  std::optional<Extent> wholeNumberAt(Element element);

  /// Its value at the typical sizes, if it follows from them but has no exact formula.
  std::optional<int64_t> estimateAt(Element element);

  /// Says that the element, and so every copy of it, has the value `symbol` from here on.
  void bind(Element element, Extent symbol);

private:
  using Scalar = std::optional<Fraction>;

  /// The element that this one is a copy of, through views, concats and widening casts.
  Element originOf(Element element) const;

  Scalar trace(Element element);
  Scalar compute(Element element);
  Scalar computeMap(MapOp map, Extent position);
  Scalar computeReduce(ReduceOp reduce, Extent position);
  Scalar readConstant(Element element);
  Scalar readSeries(Element element);

  Graph &graph_;
  llvm::DenseMap<std::pair<Value, int64_t>, Fraction> found_;
  llvm::DenseSet<std::pair<Value, int64_t>> unknown_;
  int64_t depth_ = 0;
};

} // namespace tenon::onnx
