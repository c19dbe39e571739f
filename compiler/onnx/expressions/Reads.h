// Decides how each read of an expression stays in range: by a proof, by a requirement on the sizes,
// or by a check at run time. A `te.where` guards the reads in its branches.
#pragma once

#include "compiler/onnx/expressions/IndexRanges.h"
#include "ir/Compute.h"

namespace tenon::onnx {

/// One index of a read, or that of a "within".
struct GuardedIndex {
  StepId step;
  Extent extent;
  std::string place;            ///< for messages
  bool isAlwaysInRange = false; ///< even where the read's result is not used
  bool needsCheck = false;      ///< it may be out of range where the result is used
};

struct Read {
  SmallVector<GuardedIndex, 4> indices;
  std::optional<Access> access; ///< if its indices are affine, and need no checks
};

struct Reads {
  /// Refuses an index that is sure to be out of range.
  static Reads of(Graph &graph, const Expression &expression, const IndexRanges &ranges,
                  ArrayRef<Tensor> inputs);

  std::map<StepId, Read> byStep;

  /// For each "where" that only pads: the branch that stands for it, now that its read has a fill.
  std::map<StepId, StepId> paddings;
};

/// The step's number, as a constant of its type.
mlir::TypedAttr constantOf(mlir::Builder &builder, const Step &step);

} // namespace tenon::onnx
