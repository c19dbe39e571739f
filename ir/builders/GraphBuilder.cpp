#include "ir/builders/GraphBuilder.h"

#include "ir/SumType.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace tenon {
namespace {

SmallVector<Value> valuesOf(ArrayRef<Expr> exprs) { return {exprs.begin(), exprs.end()}; }

SmallVector<Expr> exprsOf(const Body &body, ValueRange values) {
  SmallVector<Expr> exprs;
  for (Value value : values)
    exprs.emplace_back(body.builder, body.location, value);
  return exprs;
}

/// Moves the builder into a new block of `region` that takes `elements` and then `tables`.
Body enter(const GraphBuilder &graph, Region &region, ValueRange elements, mlir::TypeRange tables) {
  Block *block = graph.builder.createBlock(&region);
  Body body{graph.builder, graph.location, {}, {}};
  for (Value input : elements)
    body.inputs.emplace_back(graph.builder, graph.location,
                             block->addArgument(elementOf(input), graph.location));
  for (Type table : tables)
    body.tables.push_back(block->addArgument(table, graph.location));
  return body;
}

} // namespace

Expr Body::index(int64_t dimension) const {
  return {builder, location, IndexOp::create(builder, location, builder.getI64Type(), dimension)};
}

Expr Body::read(Value table, ArrayRef<Expr> indices) const {
  return {builder, location,
          ReadOp::create(builder, location, elementOf(table), table, valuesOf(indices))};
}

void Body::write(Expr value, Value table, ArrayRef<Expr> indices) const {
  WriteOp::create(builder, location, value, table, valuesOf(indices));
}

Expr Body::integer(Extent number) const {
  return Expr::extent(builder, location, builder.getI64Type(), number);
}

SmallVector<Expr> Body::loop(Expr begin, Expr end, ArrayRef<Expr> initial, Step step) const {
  auto loop =
      mlir::scf::ForOp::create(builder, location, begin, end, integer(1), valuesOf(initial),
                               [&](OpBuilder &, Location, Value index, ValueRange carried) {
                                 SmallVector<Expr> next =
                                     step(begin.with(index), exprsOf(*this, carried));
                                 mlir::scf::YieldOp::create(builder, location, valuesOf(next));
                               });
  return exprsOf(*this, loop.getResults());
}

mlir::RankedTensorType withShape(Value tensor, ArrayRef<Extent> shape) {
  return tensorOf(shape, elementOf(tensor));
}

GraphBuilder GraphBuilder::before(OpBuilder &builder, Operation *op) {
  builder.setInsertionPoint(op);
  return {builder, op->getLoc()};
}

Value GraphBuilder::reshape(Value input, ArrayRef<Extent> shape) const {
  while (auto earlier = input.getDefiningOp<ReshapeOp>())
    input = earlier.getInput();
  if (shapeOf(input) == shape)
    return input;
  return ReshapeOp::create(builder, location, withShape(input, shape), input);
}

Value GraphBuilder::transpose(Value input, ArrayRef<int64_t> permutation) const {
  SmallVector<int64_t> order(permutation);
  while (auto earlier = input.getDefiningOp<TransposeOp>()) {
    order = mlir::applyPermutation(earlier.getPermutation(), order);
    input = earlier.getInput();
  }
  if (mlir::isIdentityPermutation(order))
    return input;
  auto type = withShape(input, mlir::applyPermutation(shapeOf(input), order));
  return TransposeOp::create(builder, location, type, input, order);
}

Value GraphBuilder::slice(Value input, ArrayRef<Extent> starts, ArrayRef<int64_t> steps,
                          ArrayRef<Extent> shape) const {
  if (shapeOf(input) == shape && llvm::all_of(steps, [](int64_t step) { return step == 1; }))
    return input;
  return SliceOp::create(builder, location, withShape(input, shape), input, starts, steps);
}

Value GraphBuilder::sliceAlong(Value input, int64_t axis, Extent start, Extent count) const {
  Shape shape(shapeOf(input));
  Shape starts(shape.size(), 0);
  shape[axis] = count;
  starts[axis] = start;
  return slice(input, starts, Integers(shape.size(), 1), shape);
}

Value GraphBuilder::broadcast(Value input, ArrayRef<Extent> shape) const {
  if (shapeOf(input) == shape)
    return input;
  while (auto earlier = input.getDefiningOp<BroadcastOp>())
    input = earlier.getInput();
  Shape ranked(shape.size() - shapeOf(input).size(), 1);
  llvm::append_range(ranked, shapeOf(input));
  input = reshape(input, ranked);
  if (shapeOf(input) == shape)
    return input;
  return BroadcastOp::create(builder, location, withShape(input, shape), input);
}

Value GraphBuilder::concat(ValueRange inputs, int64_t axis) const {
  if (inputs.size() == 1)
    return inputs.front();
  Shape shape(shapeOf(inputs.front()));
  for (Value input : inputs.drop_front())
    shape[axis] += shapeOf(input)[axis];
  return ConcatOp::create(builder, location, withShape(inputs.front(), shape), inputs, axis);
}

Value GraphBuilder::map(ArrayRef<Extent> shape, ValueRange inputs, ValueRange tables,
                        function_ref<Expr(const Body &)> body) const {
  auto shaped = llvm::map_to_vector(inputs, [&](Value input) { return broadcast(input, shape); });
  auto provisional = tensorOf(shape, builder.getF32Type());
  auto map = MapOp::create(builder, location, provisional, shaped, tables);
  OpBuilder::InsertionGuard guard(builder);
  Expr element = body(enter(*this, map.getBody(), shaped, tables));
  YieldOp::create(builder, location, element);
  map->getResult(0).setType(tensorOf(shape, element.type()));
  return map;
}

ValueRange GraphBuilder::program(ArrayRef<Extent> grid, ValueRange tables, mlir::TypeRange results,
                                 function_ref<void(const Body &)> body) const {
  auto program = ProgramOp::create(builder, location, results, tables, grid);
  OpBuilder::InsertionGuard guard(builder);
  SmallVector<Type> whole(tables.getTypes());
  llvm::append_range(whole, results);
  body(enter(*this, program.getBody(), {}, whole));
  YieldOp::create(builder, location, Value());
  return program.getResults();
}

Value GraphBuilder::copy(Value input) const {
  return map(shapeOf(input), input, {}, [](const Body &body) { return body.inputs[0]; });
}

Value GraphBuilder::matmul(Value lhs, Value rhs) const {
  Shape shape(shapeOf(lhs));
  shape.back() = shapeOf(rhs).back();
  auto type = tensorOf(shape, sumTypeOf(elementOf(lhs)));
  return MatmulOp::create(builder, location, type, lhs, rhs, ValueRange());
}

Value GraphBuilder::reduce(Combiner combiner, Value input, int64_t axis) const {
  Shape shape(shapeOf(input));
  shape[axis] = 1;
  return ReduceOp::create(builder, location, withShape(input, shape), combiner, input, axis,
                          ValueRange());
}

Value GraphBuilder::softmax(Value input, int64_t axis) const {
  return SoftmaxOp::create(builder, location, input.getType(), input, axis, ValueRange());
}

Value GraphBuilder::normalize(Value input, int64_t axis, float epsilon, bool centered) const {
  return NormalizeOp::create(builder, location, input.getType(), input, axis,
                             llvm::APFloat(epsilon), centered, ValueRange());
}

} // namespace tenon
