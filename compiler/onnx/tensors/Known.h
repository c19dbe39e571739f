// Tensors that are known at compile time: making them, and reading them back.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// `stored`, whose elements are `storedElement(type)`, as a tensor to compute with; and back.
Tensor fromStored(Graph &graph, Value stored, DType type);
Value toStored(const Tensor &x);

Tensor fill(Graph &graph, DType type, ArrayRef<Extent> shape, double number);

/// Vectors of int64, and of the float type `type`.
Tensor constant(Graph &graph, ArrayRef<Extent> extents);
Tensor constant(Graph &graph, ArrayRef<int64_t> numbers);
Tensor constant(Graph &graph, DType type, ArrayRef<double> numbers);

/// The int64 vector 0, 1, ..., `count` - 1.
Tensor iota(Graph &graph, Extent count);

bool isKnown(const Tensor &x);

/// True if the floats `x` are known, and none is a NaN or an infinity.
bool isKnownFinite(const Tensor &x);

/// The elements of `x`, in row-major order. These refuse unless it is known.
Integers knownIntegers(const Tensor &x);
Shape knownExtents(const Tensor &x);
SmallVector<double> knownReals(const Tensor &x);
int64_t knownInteger(const Tensor &x);
double knownReal(const Tensor &x);

/// The value of `x` if it is a known splat, and otherwise null.
mlir::TypedAttr knownScalar(const Tensor &x);

} // namespace tenon::onnx
