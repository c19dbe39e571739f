// Computes tensors at compile time, from the same definitions that kernels are generated from.
#pragma once

#include "passes/folding/Interpret.h"

#include "llvm/ADT/DenseMap.h"

namespace tenon {

/// The elements of a tensor. One that was computed is row-major in `stored`, a shape that is 1
/// along the dimensions that the tensor only repeats.
struct Evaluated {
  ConstantView view;
  Shape stored;
  std::shared_ptr<const void> owner; ///< null if the elements are those of a constant
};

/// Remembers what it computed, so no op that it has seen may be erased while it lives.
class Evaluator {
public:
  explicit Evaluator(EvaluationBudget &budget) : budget_(budget) {}

  /// Computes `value` and whatever it needs, none of which may be an argument of the function.
  /// Fails when the budget runs out, or with the message of a check that does not hold.
  Expected<Evaluated> evaluate(Value value);

private:
  Error compute(Operation *op);
  Error computeView(Operation *op);
  Error computeConcat(ConcatOp concat);
  Error computeBody(Operation *op);
  Error computeDecomposed(Operation *op);

  /// Makes room for `value` in the shape `stored`.
  Expected<char *> allocate(Value value, ArrayRef<Extent> stored);

  EvaluationBudget &budget_;
  llvm::DenseMap<Value, Evaluated> values_;
};

} // namespace tenon
