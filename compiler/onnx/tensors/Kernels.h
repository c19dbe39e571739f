// Computing with tensors. Elementwise operands broadcast as in NumPy.
#pragma once

#include "compiler/onnx/tensors/Scalars.h"
#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// Applies `formula` to the elements of `inputs`; for a bool result it may return a condition.
/// Known scalars become constants in the body.
Tensor mapTo(DType type, ArrayRef<Tensor> inputs, function_ref<Expr(ArrayRef<Expr>)> formula);

/// The same, for operands and a result of one type.
Tensor map(const Tensor &a, function_ref<Expr(Expr)> formula);
Tensor map(const Tensor &a, const Tensor &b, function_ref<Expr(Expr, Expr)> formula);
Tensor map(const Tensor &a, const Tensor &b, const Tensor &c,
           function_ref<Expr(Expr, Expr, Expr)> formula);

/// A map whose body may also use its position, and read `tables`.
Tensor generate(Graph &graph, DType type, ArrayRef<Extent> shape, ArrayRef<Tensor> inputs,
                ArrayRef<Tensor> tables, function_ref<Expr(const Body &)> body);

struct ResultType {
  DType type;
  Shape shape;
};

/// A `tenon.program`. The body finds the results after the tables.
SmallVector<Tensor, 2> program(ArrayRef<Extent> grid, ArrayRef<Tensor> tables,
                               ArrayRef<ResultType> results, function_ref<void(const Body &)> body);

/// Runs `step` for each index in [begin, end), or below `count`.
void forEach(const Body &body, Expr begin, Expr end, function_ref<void(Expr)> step);
void forEach(const Body &body, Expr count, function_ref<void(Expr)> step);
void forEach(const Body &body, Extent count, function_ref<void(Expr)> step);

/// The sum of `term`, an `element`, over each index below `count`. A long sum is added in blocks,
/// which keeps its rounding error small.
Expr sumOver(const Body &body, Extent count, Type element, function_ref<Expr(Expr)> term);

/// The position of a map's element, or the point of a program's grid.
SmallVector<Expr> positionIn(const Body &body, int64_t rank);

Tensor castTo(const Tensor &x, DType type);

/// Converts `x`, floats that are already rounded, to the integer `type`, clamped to its range.
Tensor saturate(const Tensor &x, DType type);

/// Casts `x` to the float type of `model`. Half floats are computed in float32, so a cast to one of
/// those does not round.
Tensor precisionOf(const Tensor &model, const Tensor &x);

Tensor where(const Tensor &condition, const Tensor &ifTrue, const Tensor &ifFalse);

Tensor operator+(const Tensor &a, const Tensor &b);
Tensor operator-(const Tensor &a, const Tensor &b);
Tensor operator*(const Tensor &a, const Tensor &b);
Tensor operator/(const Tensor &a, const Tensor &b);
Tensor operator+(const Tensor &a, double b);
Tensor operator*(const Tensor &a, double b);
Tensor operator/(const Tensor &a, double b);
Tensor operator+(const Tensor &a, Extent b);
Tensor operator*(const Tensor &a, Extent b);
Tensor operator/(const Tensor &a, Extent b);

/// `x` plus `bias`, which may be absent, and must broadcast to the shape of `x`.
Tensor plus(const Tensor &x, const Tensor &bias);

/// Flips the sign bit of unsigned integers, so that they compare rightly as signed ones. Applying
/// it again undoes it.
Tensor inSignedOrder(const Tensor &x);

/// Leaves extent 1 along `axes`.
Tensor reduce(Combiner combiner, const Tensor &x, ArrayRef<int64_t> axes);
Tensor mean(const Tensor &x, ArrayRef<int64_t> axes);

/// `reduce` of `mapTo`, without storing all that the map gives. The inputs have one rank, and the
/// first has the whole shape. `formula` must not give unsigned integers to a Max or a Min.
Tensor mapReduce(Combiner combiner, DType type, ArrayRef<Tensor> inputs, ArrayRef<int64_t> axes,
                 function_ref<Expr(ArrayRef<Expr>)> formula);

/// The first or last position along `axis` of the largest or smallest element, or of a NaN.
Tensor positionOf(Combiner combiner, const Tensor &x, int64_t axis, bool last = false);

/// As NumPy's.
Tensor matmul(const Tensor &a, const Tensor &b);
Tensor softmax(const Tensor &x, int64_t axis);

/// Keeps its digits near 0, where one element far exceeds the rest.
Tensor logSoftmax(const Tensor &x, int64_t axis);

/// Normalises over the dimensions from `axis` on.
Tensor normalize(const Tensor &x, int64_t axis, double epsilon, bool centered = true);

} // namespace tenon::onnx
