// The ops of ControlFlow.td.
#pragma once

#include "ir/Ops.h"

#define GET_OP_CLASSES
#include "ir/ControlFlow.h.inc"

namespace tenon {

void registerControlFlow(TenonDialect &dialect);

/// True for a branch and a loop.
bool isCall(Operation *op);

/// True for a loop's result that is the last of a carried value.
bool isCarried(Value value);

/// A branch's two functions, or a loop's body. One that the module lacks is null.
SmallVector<FuncOp, 2> calleesOf(Operation *op);

/// The first branch or loop that calls `function`, or null.
Operation *callerOf(FuncOp function);

/// The module's one public function.
FuncOp modelFunctionOf(mlir::ModuleOp module);

/// `function`, and then each that it calls at any depth, callers first.
SmallVector<FuncOp> functionsFrom(FuncOp function);

/// Whether the first result of `function` is the condition of its loop. The host program reads that
/// wherever it lies, so it needs no output of its own.
bool returnsCondition(FuncOp function);

/// Whether the host program of a model's function has any size to check or branch to take.
bool hasOpenSizes(FuncOp function);

/// How often `op` is expected to run in one run of the model at the typical sizes, if it is in a
/// loop. It counts as if each branch on the way were taken.
std::optional<int64_t> repeatsOf(Operation *op);

} // namespace tenon
