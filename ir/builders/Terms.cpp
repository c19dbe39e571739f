#include "ir/builders/Terms.h"

namespace tenon {

Expr readAt(const Body &body, const Access &access, Value table, ArrayRef<Expr> point,
            ArrayRef<Extent> extents) {
  SmallVector<Expr> position;
  std::optional<Expr> isInside;
  for (auto [d, index] : llvm::enumerate(access.indices)) {
    Expr wanted = body.integer(index.offset);
    for (int64_t axis : index.axes())
      wanted = wanted + point[axis] * index.coefficients[axis];
    if (access.staysInside(static_cast<int64_t>(d), extents)) {
      position.push_back(wanted);
      continue;
    }
    position.push_back(minimum(maximum(wanted, 0), shapeOf(table)[d] - 1));
    Expr isUnchanged = equal(wanted, position.back());
    isInside = isInside ? *isInside & isUnchanged : isUnchanged;
  }
  Expr element = body.read(table, position);
  if (!isInside)
    return element;
  Value fill = mlir::arith::ConstantOp::create(body.builder, body.location, access.fill);
  return select(*isInside, element, element.with(fill));
}

mlir::IRMapping cloneTerm(const Body &body, ComputeOp op, ValueRange arguments,
                          ArrayRef<Expr> point) {
  mlir::IRMapping mapping;
  mapping.map(op.getBody().getArguments(), arguments);
  for (Operation &inner : op.getBody().front().without_terminator()) {
    if (auto index = dyn_cast<IndexOp>(inner))
      mapping.map(index.getResult(), point[index.getDimension()].value());
    else
      body.builder.clone(inner, mapping);
  }
  return mapping;
}

Expr inlineTerm(const Body &body, ComputeOp op, ValueRange arguments, ArrayRef<Expr> point) {
  return {body.builder, body.location, cloneTerm(body, op, arguments, point).lookup(termOf(op))};
}

} // namespace tenon
