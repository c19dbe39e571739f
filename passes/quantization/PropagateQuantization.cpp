// An op that only picks elements gives the same result on narrow ones. So a dequantise moves down
// past gathers and max pools, a quantise moves up past views and concats, and where the two meet
// with the same parameters, both go.
#include "ir/weights/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/quantization/Numbers.h"
#include "passes/quantization/Signedness.h"

namespace tenon {
namespace {

bool isPositiveConstant(Value scale) {
  std::optional<double> number = scalarOf(scale);
  return number && std::isnormal(static_cast<float>(*number)) && *number > 0;
}

/// The read whose element `map` gives unchanged, if it has one table and reads that only there.
ReadOp gatheringRead(MapOp map) {
  auto read = map.getBody().front().getTerminator()->getOperand(0).getDefiningOp<ReadOp>();
  bool gathers = read && map.getTables().size() == 1 && read->hasOneUse();
  return gathers && read.getTable().hasOneUse() ? read : nullptr;
}

/// What `gather` would pick from `table`, which has another element type.
Value gatherFrom(const GraphBuilder &graph, MapOp gather, Value table) {
  auto clone = cast<MapOp>(graph.builder.clone(*gather));
  ReadOp read = gatheringRead(clone);
  clone.getTablesMutable().assign(table);
  read.getTable().setType(cast<mlir::RankedTensorType>(table.getType()));
  read->getResult(0).setType(elementOf(table));
  clone->getResult(0).setType(withShape(table, shapeOf(gather)));
  return clone;
}

Value sinkPast(const GraphBuilder &graph, MapOp map) {
  auto table = gatheringRead(map) ? Quantized::behind(graph, map.getTables()[0]) : std::nullopt;
  if (!table)
    return nullptr;
  auto gatherParameter = [&](Value parameter) {
    if (!parameter)
      return parameter;
    if (productOf(shapeOf(parameter)) == 1)
      return graph.reshape(parameter, Shape(rankOf(map), 1));
    return gatherFrom(graph, map, graph.broadcast(parameter, shapeOf(table->elements)));
  };
  return Quantized{gatherFrom(graph, map, table->elements), gatherParameter(table->scale),
                   gatherParameter(table->zero), table->isUnsigned}
      .dequantize(graph);
}

Value sinkPast(const GraphBuilder &graph, PoolOp pool) {
  if (pool.getCombiner() != Combiner::Max || !pool.getEpilogue().empty())
    return nullptr;
  std::optional<Quantized> x = Quantized::behind(graph, pool.getInput());
  if (!x || !x->hasBytes() || !x->isPerTensor() || !isPositiveConstant(x->scale))
    return nullptr;
  Quantized pooled = withSignedness(graph, *x, /*isUnsigned=*/false); // as pools compare
  Operation *clone = graph.builder.clone(*pool);
  clone->setOperand(0, pooled.elements);
  clone->getResult(0).setType(withShape(pooled.elements, shapeOf(pool)));
  pooled.elements = clone->getResult(0);
  return pooled.dequantize(graph);
}

/// The half floats that `value` only rearranges, if it does.
Value halvesBehind(const GraphBuilder &graph, Value value, Type half, int concats = 8) {
  auto concat = rootOf(value).getDefiningOp<ConcatOp>();
  if (!concat || concats == 0) {
    std::optional<Quantized> x = Quantized::behind(graph, value);
    return x && elementOf(x->elements) == half ? x->elements : nullptr;
  }
  SmallVector<Value> parts;
  for (Value part : concat.getInputs())
    if (!parts.emplace_back(halvesBehind(graph, part, half, concats - 1)))
      return nullptr;
  return replayViews(graph, viewsOf(value),
                     graph.concat(parts, static_cast<int64_t>(concat.getAxis())));
}

/// What `op` gives for `value`, if that was dequantised in just the way that it undoes.
Value cancel(const GraphBuilder &graph, QuantizeOp op, Value value) {
  constexpr int32_t lastByte = 255, firstSigned = -128;
  if (isHalfFloat(elementOf(op)))
    return halvesBehind(graph, value, elementOf(op));
  std::optional<Quantized> x = Quantized::behind(graph, value);
  if (!x || elementOf(x->elements) != elementOf(op))
    return nullptr;
  std::optional<double> zero = scalarOf(op.getZero()), zeroBefore = scalarOf(x->zero);
  int32_t lowBefore = x->isUnsigned ? 0 : firstSigned;
  if (!x->hasBytes() || op.getHigh() - op.getLow() != lastByte || !zero || !zeroBefore ||
      *zero - op.getLow() != *zeroBefore - lowBefore || !isPositiveConstant(x->scale) ||
      scalarOf(x->scale) != scalarOf(op.getScale()))
    return nullptr;
  return op.getLow() == lowBefore ? x->elements : flipped(graph, x->elements);
}

/// Whether `op` can be applied to the operands of the op that makes `value`.
bool movesAbove(QuantizeOp op, Value value) {
  return op.getScale() && productOf(shapeOf(op.getScale())) == 1 &&
         productOf(shapeOf(op.getZero())) == 1 && value.hasOneUse() &&
         llvm::isa_and_nonnull<ReshapeOp, TransposeOp, ConcatOp>(value.getDefiningOp());
}

/// Quantises `value` as `op` does, as early as it can.
Value hoist(const GraphBuilder &graph, QuantizeOp op, Value value) {
  if (Value same = cancel(graph, op, value))
    return same;
  if (movesAbove(op, value)) {
    Operation *producer = value.getDefiningOp();
    auto parts = llvm::map_to_vector(producer->getOperands(),
                                     [&](Value part) { return hoist(graph, op, part); });
    if (auto concat = dyn_cast<ConcatOp>(producer))
      return graph.concat(parts, static_cast<int64_t>(concat.getAxis()));
    return replayViews(graph, producer, parts[0]);
  }
  if (value == op.getInput())
    return nullptr;
  Shape single(rankOf(value), 1);
  return QuantizeOp::create(graph.builder, graph.location, withShape(op, shapeOf(value)), value,
                            graph.reshape(op.getScale(), single),
                            graph.reshape(op.getZero(), single), op.getLow(), op.getHigh());
}

} // namespace

void propagateQuantization(FuncOp function) {
  OpBuilder builder(function.getContext());
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    GraphBuilder graph = GraphBuilder::before(builder, &op);
    Value replacement;
    if (auto map = dyn_cast<MapOp>(op))
      replacement = sinkPast(graph, map);
    else if (auto pool = dyn_cast<PoolOp>(op))
      replacement = sinkPast(graph, pool);
    else if (auto quantize = dyn_cast<QuantizeOp>(op))
      replacement = hoist(graph, quantize, quantize.getInput());
    if (replacement) {
      op.getResult(0).replaceAllUsesWith(replacement);
      eraseWithOperands(&op);
    }
  }
  eliminateDeadCode(function);
}

} // namespace tenon
