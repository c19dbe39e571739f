#include "schedules/emit/Widening.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {

Narrowing narrowingFor(Operation *kernel, const Target &target) {
  if (multipliesBytes(kernel))
    return {Storage::Int8};
  Narrowing narrowing = narrowingOf(kernel->getOperand(1));
  return narrowing.storage == Storage::Float16 && !target.convertsHalves ? Narrowing{} : narrowing;
}

Expr widen(Expr stored, Narrowing narrowing) {
  using namespace mlir::arith;
  OpBuilder &builder = stored.builder();
  Type f32 = builder.getF32Type(), i32 = builder.getI32Type();
  switch (narrowing.storage) {
  case Storage::Float32:
    return stored;
  case Storage::Float16:
    return stored.to<BitcastOp>(builder.getF16Type()).to<ExtFOp>(f32);
  case Storage::BFloat16:
    return (stored.to<ExtUIOp>(i32) << 16).to<BitcastOp>(f32);
  case Storage::Int8:
    return (stored.to<ExtSIOp>(i32) + narrowing.bias).to<SIToFPOp>(f32);
  }
  llvm_unreachable("every storage is handled");
}

} // namespace tenon
