// Keeps the type of a function in step with its body.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// Call this after changing the type of an argument of `function`, or of a value that it returns.
inline void updateSignature(FuncOp function) {
  Block &body = function.front();
  function.setType(mlir::Builder(function).getFunctionType(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
}

} // namespace tenon
