#include "compiler/onnx/tensors/Bodies.h"

#include "ir/builders/Elementary.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace arith = mlir::arith;

namespace tenon::onnx {

Expr constantIn(const Body &body, mlir::TypedAttr scalar) {
  if (auto real = dyn_cast<mlir::FloatAttr>(scalar))
    return Expr::constant(body.builder, body.location, real.getType(), real.getValueAsDouble());
  return {body.builder, body.location,
          arith::ConstantOp::create(body.builder, body.location, scalar)};
}

Expr asElement(Expr x) {
  return x.type().isInteger(1) ? x.to<arith::ExtUIOp>(x.builder().getI8Type()) : x;
}

Expr oneIf(Expr condition) {
  return condition.to<arith::ExtUIOp>(condition.builder().getI64Type());
}

SmallVector<Expr> onlyIf(Expr condition, ArrayRef<Expr> unchanged,
                         function_ref<SmallVector<Expr>()> step) {
  auto yield = [&](ArrayRef<Expr> values) {
    mlir::scf::YieldOp::create(condition.builder(), condition.location(),
                               llvm::to_vector_of<Value>(values));
  };
  auto branch = mlir::scf::IfOp::create(
      condition.builder(), condition.location(), condition,
      [&](OpBuilder &, Location) { yield(step()); },
      [&](OpBuilder &, Location) { yield(unchanged); });
  return llvm::map_to_vector(branch.getResults(), [&](Value it) { return condition.with(it); });
}

void onlyIf(Expr condition, function_ref<void()> step) {
  onlyIf(condition, {}, [&] {
    step();
    return SmallVector<Expr>();
  });
}

Expr ordinalOf(Expr x) {
  if (!x.isFloat())
    return x;
  unsigned width = x.type().getIntOrFloatBitWidth();
  Expr bits = x.to<arith::BitcastOp>(x.builder().getIntegerType(width));
  Expr highest = bits.like(llvm::maxIntN(width)), magnitude = bits & highest;
  return select(elementary::isNan(x), highest, select(bits < 0, -magnitude, magnitude));
}

Expr firstWhere(const Body &body, Expr count, int64_t steps, function_ref<Expr(Expr)> holds) {
  Expr zero = body.integer(0);
  return body.loop(zero, body.integer(steps), zero, [&](Expr step, ArrayRef<Expr> failing) {
    Expr more = minimum(failing[0] + (1 << (steps - 1 - step)), count);
    return SmallVector<Expr>{select(holds(maximum(more - 1, 0)), failing[0], more)};
  })[0];
}

} // namespace tenon::onnx
