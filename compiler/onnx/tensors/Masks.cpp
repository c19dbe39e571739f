#include "compiler/onnx/tensors/Masks.h"

#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Bodies.h"
#include "compiler/onnx/tensors/Indexing.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"
#include "passes/Rewriting.h"

namespace tenon::onnx {
namespace {

Tensor findPositions(const Tensor &mask) {
  Graph &graph = *mask.graph;
  Tensor flags = castTo(flatten(mask), DType::Bool);
  Extent length = flags.extent(0);
  if (length == 0)
    return fill(graph, DType::Int64, Extent(0), 0);
  // Every position is written, and the next one overwrites it unless it counts.
  ResultType count{DType::Int64, {1}}, all{DType::Int64, {length}};
  auto results = program(Extent(1), flags, {count, all}, [&](const Body &body) {
    Expr zero = body.integer(0);
    auto step = [&](Expr position, ArrayRef<Expr> found) {
      body.write(position, body.tables[2], found[0]);
      return SmallVector<Expr>{found[0] + oneIf(isTrue(body.read(body.tables[0], position)))};
    };
    body.write(body.loop(zero, body.integer(length), zero, step)[0], body.tables[1], zero);
  });
  SizeRange range{.max = std::min(length.highest(), largestSize),
                  .typical = ceilDiv(length.typical(), 2)};
  Extent found = sizeFrom(results[0], "the count of elements that are not zero", range);
  graph.optionalCounts.push_back(found);
  return slice(results[1], 0, 0, found);
}

/// Nodes that take the same mask get the same count, so that their results are known to fit.
Selection &selectionBy(const Tensor &mask) {
  std::vector<Selection> &all = mask.graph->selections;
  auto found = llvm::find_if(all, [&](const Selection &it) { return it.mask.value == mask.value; });
  if (found != all.end())
    return *found;
  Tensor positions = findPositions(mask);
  Selection &added = all.emplace_back();
  added.mask = mask;
  added.positions = positions;
  return added;
}

/// The selection whose transposed coordinates `indices` are, if its mask covers the start of `x`.
Selection *selectionAt(const Tensor &x, const Tensor &indices) {
  auto transpose = indices.value.getDefiningOp<TransposeOp>();
  for (Selection &selection : x.graph->selections)
    if (transpose && transpose.getInput() == selection.coordinates && selection.mask.rank() > 0 &&
        x.shape().take_front(selection.mask.rank()) == selection.mask.shape())
      return &selection;
  return nullptr;
}

/// Computes for every element of a mask what the model computes only for those that it picks.
class Densifier {
public:
  explicit Densifier(const Selection &selection)
      : graph_(*selection.mask.graph), selection_(selection), dense_(selection.sources) {}

  /// `picked` is [count, ...], and the result [elements of the mask, ...], or null.
  Value densify(Value picked, int64_t depth = 0) {
    constexpr int64_t deepest = 64;
    if (auto found = dense_.find(picked); found != dense_.end())
      return found->second;
    Operation *op = picked.getDefiningOp();
    if (!op || depth > deepest || rankOf(picked) == 0 ||
        shapeOf(picked)[0] != selection_.positions.extent(0))
      return nullptr;
    Value result =
        rebuild(op, joined(selection_.mask.count(), shapeOf(picked).drop_front()), depth);
    return dense_[picked] = result;
  }

private:
  Value rebuild(Operation *op, ArrayRef<Extent> shape, int64_t depth) {
    GraphBuilder ops = graph_.ops();
    if (isa<BroadcastOp>(op) && shapeOf(op->getOperand(0))[0] == 1)
      return ops.broadcast(op->getOperand(0), shape);
    // A check could fail on an element that is not picked.
    auto map = dyn_cast<MapOp>(op);
    if (!isa<BroadcastOp, ReshapeOp>(op) &&
        !(map && isElementwise(map) && map.getBody().getOps<CheckOp>().empty()))
      return nullptr;
    SmallVector<Value> operands;
    for (Value operand : op->getOperands())
      if (!operands.emplace_back(densify(operand, depth + 1)))
        return nullptr;
    if (!map)
      return isa<ReshapeOp>(op) ? ops.reshape(operands[0], shape)
                                : ops.broadcast(operands[0], shape);
    return ops.map(shape, operands, {}, [&](const Body &body) {
      return Expr(body.builder, body.location,
                  inlineBody(body.builder, map.getBody(), llvm::to_vector_of<Value>(body.inputs)));
    });
  }

  Graph &graph_;
  const Selection &selection_;
  llvm::DenseMap<Value, Value> dense_;
};

} // namespace

Tensor positionsIn(const Tensor &mask) {
  if (!isKnown(mask))
    return selectionBy(mask).positions;
  Integers positions;
  for (auto [position, set] : llvm::enumerate(knownIntegers(castTo(mask, DType::Bool))))
    if (set)
      positions.push_back(static_cast<int64_t>(position));
  return constant(*mask.graph, positions);
}

Tensor coordinatesIn(const Tensor &mask) {
  Tensor positions = positionsIn(mask);
  std::vector<Tensor> rows{slice(unsqueeze(positions, 0), 0, 0, 0)};
  for (int64_t axis = 0; axis < mask.rank(); ++axis) {
    Extent stride = productOf(mask.shape().drop_front(axis + 1));
    auto coordinate = [&](Expr position) {
      Expr above = position / maximum(stride, 1);
      return axis == 0 ? above : above % maximum(mask.extent(axis), 1);
    };
    rows.push_back(unsqueeze(mask.rank() == 1 ? positions : map(positions, coordinate), 0));
  }
  Tensor coordinates = concat(rows, 0);
  if (isKnown(mask))
    return coordinates;
  Selection &selection = selectionBy(mask);
  if (!selection.coordinates)
    selection.coordinates = coordinates.value;
  return coordinates.with(selection.coordinates);
}

Tensor gatherThroughMask(const Tensor &x, const Tensor &indices) {
  Selection *selection = selectionAt(x, indices);
  if (!selection)
    return {};
  Tensor rows = merge(x, 0, selection->mask.rank()), picked = gather(rows, selection->positions, 0);
  selection->sources[picked.value] = rows.value;
  return picked;
}

Tensor assignThroughMask(const Tensor &x, const Tensor &indices, const Tensor &updates) {
  Selection *selection = selectionAt(x, indices);
  if (!selection)
    return {};
  const Tensor &mask = selection->mask;
  ArrayRef<Extent> inner = x.shape().drop_front(mask.rank());
  if (updates.shape() != ArrayRef(joined(selection->positions.extent(0), inner)))
    return {};
  Value dense = Densifier(*selection).densify(updates.value);
  if (!dense)
    return {};
  checkSameType(x, updates);
  return where(reshape(mask, joined(mask.shape(), Shape(inner.size(), 1))),
               reshape(x.with(dense), x.shape()), x);
}

} // namespace tenon::onnx
