// Operators that keep some elements, as many as the data says.
#include "compiler/onnx/flow/Loops.h"
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/routines/Sorting.h"
#include "compiler/onnx/routines/Suppression.h"
#include "compiler/onnx/tensors/Bodies.h"
#include "compiler/onnx/tensors/Masks.h"

namespace tenon::onnx {
namespace {

Tensor nonZero(const Node &node) { return coordinatesIn(node.input(0)); }

Tensor compress(const Node &node) {
  Tensor x = node.has("axis") ? node.input(0) : flatten(node.input(0)), condition = node.input(1);
  int64_t axis = node.integer("axis", 0);
  checkRank(condition, 1, "the condition");
  // What a condition says beyond the end of the axis does not count.
  Extent length = minimum(condition.extent(0), x.extent(axis));
  return gather(x, positionsIn(slice(condition, 0, 0, length)), axis);
}

/// The positions of `rows` in lexicographic order: a stable sort by each column, from the last.
Tensor sortedOrder(const Tensor &rows) {
  Graph &graph = *rows.graph;
  Extent count = rows.extent(0), width = rows.extent(1);
  auto byColumn = [&](Extent done, ArrayRef<Tensor> order) {
    Tensor keys = gather(pick(rows, 1, width - 1 - done), order[0], 0);
    return Trip{{gather(order[0], topPositions(keys, 0, count, false), 0)}};
  };
  return build(graph, {.trips = width, .initial = {iota(graph, count)}, .body = byColumn})[0];
}

/// Where each run of equal rows starts in `sorted`. NaN equals NaN.
Tensor startsOfRuns(const Tensor &sorted) {
  Graph &graph = *sorted.graph;
  Tensor steps = iota(graph, sorted.extent(0));
  Tensor before = gather(sorted, map(steps, [](Expr it) { return maximum(it - 1, 0); }), 0);
  Tensor differs = mapTo(DType::Bool, {sorted, before}, [](ArrayRef<Expr> it) {
    return notEqual(ordinalOf(it[0]), ordinalOf(it[1]));
  });
  return positionsIn(mapTo(DType::Bool, {pick(reduce(Combiner::Max, differs, 1), 1, 0), steps},
                           [](ArrayRef<Expr> it) { return (it[0] > 0) | equal(it[1], 0); }));
}

/// For each element, the number of the run that holds it.
Tensor runsOfElements(const Tensor &order, const Tensor &starts, const Tensor &ends) {
  ResultType type{DType::Int64, Shape(order.shape())};
  return program(starts.extent(0), {order, starts, ends}, type, [](const Body &body) {
    Expr run = body.index(0);
    forEach(body, body.read(body.tables[1], run), body.read(body.tables[2], run),
            [&](Expr at) { body.write(run, body.tables[3], body.read(body.tables[0], at)); });
  })[0];
}

Results unique(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.has("axis") ? node.input(0) : flatten(node.input(0));
  int64_t axis = x.axis(node.integer("axis", 0));
  bool isSorted = node.flag("sorted", true);
  Extent length = x.extent(axis);
  Tensor rows = merge(moveAxis(x, axis, 0), 1, x.rank()), order = sortedOrder(rows);
  Tensor starts = startsOfRuns(gather(rows, order, 0));
  Extent count = starts.extent(0);
  Tensor ends = slice(concat({starts, constant(graph, length)}, 0), 0, 1, count);
  if (!isSorted) {
    Tensor byFirst = topPositions(gather(order, starts, 0), 0, count, false);
    starts = gather(starts, byFirst, 0);
    ends = gather(ends, byFirst, 0);
  }
  Tensor firsts = gather(order, starts, 0);
  return {gather(x, firsts, axis), firsts, runsOfElements(order, starts, ends), ends - starts};
}

Tensor nonMaxSuppression(const Node &node) {
  Graph &graph = node.graph();
  Tensor scores = castTo(node.floatInput(1), DType::Float32);
  checkRank(scores, 3, "the scores");
  Tensor boxes = conform(castTo(node.floatInput(0), DType::Float32),
                         {scores.extent(0), scores.extent(2), 4}, "the boxes");
  auto scalar = [&](size_t input, DType type) {
    return node.optional(input) ? castTo(reshape(node.input(input), {}), type)
                                : fill(graph, type, {}, 0);
  };
  return suppress({.boxes = boxes,
                   .scores = scores,
                   .isCentered = node.flag("center_point_box"),
                   .mostPerClass = scalar(2, DType::Int64),
                   .overlapThreshold = scalar(3, DType::Float32),
                   .scoreThreshold = node.optional(4) ? scalar(4, DType::Float32) : Tensor()});
}

} // namespace

Family selectionOperators() {
  return {"Selections whose size the data decides",
          {{"Compress", compress},
           {"NonMaxSuppression", nonMaxSuppression},
           {"NonZero", nonZero},
           {"Unique", unique}}};
}

} // namespace tenon::onnx
