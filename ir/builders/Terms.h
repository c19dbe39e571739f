// The term of a `tenon.compute`, inside the body of another op.
#pragma once

#include "ir/Compute.h"

namespace tenon {

/// The element of `access` at `point`, which has an index for each of `extents`. `table` is the
/// access's tensor inside `body`.
Expr readAt(const Body &body, const Access &access, Value table, ArrayRef<Expr> point,
            ArrayRef<Extent> extents);

/// Clones the body of `op` into `body`, and gives what becomes of each value. `arguments` are the
/// elements and then the tables. The body asks for no index if `point` is empty.
mlir::IRMapping cloneTerm(const Body &body, ComputeOp op, ValueRange arguments,
                          ArrayRef<Expr> point = {});

/// The same, but gives just the term.
Expr inlineTerm(const Body &body, ComputeOp op, ValueRange arguments, ArrayRef<Expr> point = {});

} // namespace tenon
