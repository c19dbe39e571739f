// The inputs and outputs that stay in a state between runs.
//
// The function keeps value semantics: it takes each tensor of the state as an argument, and returns
// its next value. These come after the other arguments and results, but before the seed.
#pragma once

#include "ir/Ops.h"

namespace tenon {

namespace port {
/// On an argument and a result: the number of their tensor in the state. After `place-state`, the
/// sides of a branch that gives such a result have it too, and write straight into the state.
inline constexpr llvm::StringLiteral state = "tenon.state";
/// Marks a tensor that the compiler added, for what is computed once from those that never change.
inline constexpr llvm::StringLiteral prepared = "tenon.prepared";

// `place-state` adds the rest.

/// On an argument: the axis that is outermost in memory.
inline constexpr llvm::StringLiteral outerAxis = "tenon.outer_axis";
/// On an argument: runs make it longer along that axis.
inline constexpr llvm::StringLiteral grows = "tenon.grows";
/// On a result that stays in its argument's memory: the first byte that is written, and the end.
inline constexpr llvm::StringLiteral inPlace = "tenon.in_place";
} // namespace port

/// How many of the results are the state's.
unsigned stateCountOf(FuncOp function);

/// Whether the model has a state. `function` is the model, or one of its branches or loops.
bool hasState(FuncOp function);

/// Which tensor of the state the result `number` is, if any.
std::optional<int64_t> stateOfResult(FuncOp function, unsigned number);

/// Null if the function does not take that tensor of the state.
mlir::BlockArgument stateArgumentOf(FuncOp function, int64_t state);

/// The two extents of `port::inPlace`, or none.
ArrayRef<Extent> bytesWrittenInPlace(FuncOp function, unsigned number);

/// Whether `value` is the result of a branch whose sides write it into the state.
bool isStateFromBranch(Value value);

/// What the function returns as its result `number`. If that is a branch's result, then what each
/// of its sides does.
SmallVector<mlir::OpOperand *> finalValuesOf(FuncOp function, unsigned number);

} // namespace tenon
