// The body of a `tenon.Compute` node, as `tenon.te` traces it. docs/formats.md has the format.
#pragma once

#include "compiler/onnx/tensors/Scalars.h"
#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// An operation on scalars of one type. Inside a body, a bool is an i1.
struct ScalarFunction {
  enum Kind { OfNumbers, OfFloats, OfBits, Comparison };

  StringRef name;
  Kind kind;
  size_t arity;
  Expr (*emit)(DType operands, ArrayRef<Expr> x);
};

/// Null if there is none of that name.
const ScalarFunction *findScalarFunction(StringRef name);

/// The position of a step in its expression.
using StepId = size_t;

/// One operation, whose operands are earlier steps. Beside the scalar functions there are:
/// - "constant": `number`, which for a float is the bits of a double;
/// - "axis": the position along axis `number`;
/// - "size": the extent of dimension `number` of `input`;
/// - "read": the element of `input` at the operands;
/// - "within": its first operand, an index that has to be below the second;
/// - "cast", and "where".
struct Step {
  bool is(StringRef name) const { return op == name; }

  std::string op;
  DType type;
  SmallVector<StepId, 3> operands;
  int64_t number = 0;
  size_t input = 0;
  std::string place; ///< of a read or a "within": the user's line, and the tensor's name
};

/// The last step is the value of an element, or one term of it.
struct Expression {
  /// Refuses whatever is malformed or has the wrong types.
  static Expression parse(StringRef json, ArrayRef<Tensor> inputs);

  StepId root() const { return steps.size() - 1; }

  std::vector<Step> steps;
  SmallVector<StepId> axes;  ///< the extent of each: first the result's, then the reduction's
  SmallVector<StepId> shape; ///< that the result is then given, with as many elements
  int64_t rank = 0;          ///< how many of the axes are the result's
  Combiner combiner = Combiner::Sum;
  std::string place; ///< the user's line
};

} // namespace tenon::onnx
