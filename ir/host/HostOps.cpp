#include "ir/host/HostOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "ir/host/Dialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "ir/host/Types.cpp.inc"
#define GET_OP_CLASSES
#include "ir/host/Ops.cpp.inc"

namespace tenon::host {
namespace {

mlir::LogicalResult verifyCanReturnStatus(mlir::Operation *op) {
  auto function = op->getParentOfType<mlir::func::FuncOp>();
  if (function && function.getNumResults() == 1 && function.getResultTypes()[0].isInteger(32))
    return mlir::success();
  return op->emitOpError("must be in a function that returns an i32 status");
}

} // namespace

void HostDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "ir/host/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "ir/host/Ops.cpp.inc"
      >();
}

mlir::LogicalResult LaunchOp::verify() { return verifyCanReturnStatus(*this); }
mlir::LogicalResult CheckOp::verify() { return verifyCanReturnStatus(*this); }

} // namespace tenon::host
