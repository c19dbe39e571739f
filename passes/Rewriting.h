// Steps that several rewrites of the graph share.
#pragma once

#include "ir/Layout.h"
#include "ir/builders/GraphBuilder.h"

namespace tenon {

/// The function's ops of one kind, as a list that stays as it is while they are rewritten.
template <typename Op>
SmallVector<Op> opsOf(FuncOp function) {
  return SmallVector<Op>(function.getOps<Op>());
}

/// True if nothing but `user` reads the root of `value`, and only as `value`.
bool isOnlyUsedBy(Value value, Operation *user);

/// Whether the views between `producer` and `value` can move to the producer's operands for free.
/// A broadcast cannot, since the producer's work would be repeated.
bool viewsCommute(Operation *producer, Value value);

/// Builds `views` again, on `input`.
Value replayViews(const GraphBuilder &graph, ArrayRef<Operation *> views, Value input);

/// Builds the inverse of `views`, which are reshapes and transposes, on `input`.
Value undoViews(const GraphBuilder &graph, ArrayRef<Operation *> views, Value input);

/// Clones a scalar body at the builder's position, and gives what it yields.
Value inlineBody(OpBuilder &builder, Region &body, ValueRange arguments);

/// Gives `epilogue` the body of `map`, with its input `fused` first, and returns the other inputs.
SmallVector<Value> moveBodyTo(Region &epilogue, MapOp map, Value fused);

/// A location that names the nodes of all of `ops`.
Location locationOf(ArrayRef<Operation *> ops);

/// The op of a map's body, if it has just one besides constants, and yields that.
Operation *soleOperationOf(MapOp map);

} // namespace tenon
