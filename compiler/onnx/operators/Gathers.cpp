// Operators that pick elements by index.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/tensors/Masks.h"

namespace tenon::onnx {
namespace {

Tensor gatherAlong(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("axis", 0);
  return gather(x, checkIndices(node.input(1), x.extent(axis)), axis);
}

Tensor gatherEach(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("axis", 0);
  return gatherElements(x, checkIndices(node.input(1), x.extent(axis)), axis);
}

Tensor gatherNd(const Node &node) {
  Tensor x = node.input(0), indices = node.input(1);
  int64_t batch = node.integer("batch_dims", 0);
  if (Tensor picked = batch == 0 ? gatherThroughMask(x, indices) : Tensor())
    return picked;
  int64_t depth = fixedSize(node.graph(), indices.extent(-1), "the number of coordinates");
  if (batch < 0 || batch >= indices.rank() || batch + depth > x.rank())
    refuse("indices of shape {0} with {1} batch dimensions do not fit data of shape {2}",
           toString(indices.shape()), batch, toString(x.shape()));
  indices = conform(indices, joined(x.shape().take_front(batch), indices.shape().drop_front(batch)),
                    "the indices");
  ArrayRef<Extent> batches = x.shape().take_front(batch), indexed = x.shape().slice(batch, depth);
  Tensor rows = checkCoordinates(indices, indexed);
  Tensor firsts = iota(node.graph(), productOf(batches)) * productOf(indexed);
  rows = rows + reshape(firsts, joined(batches, Shape(rows.rank() - batch, 1)));
  return gather(merge(x, 0, batch + depth), rows, 0);
}

Tensor reverseSequence(const Node &node) {
  Tensor x = node.input(0);
  int64_t time = x.axis(node.integer("time_axis", 0)), batch = node.integer("batch_axis", 1);
  Tensor lengths = checkBetween(node.input(1), 0, x.extent(time), "a sequence's length");
  Tensor sources = map(
      along(iota(node.graph(), x.extent(time)), time, x.rank()), along(lengths, batch, x.rank()),
      [](Expr step, Expr length) { return select(step < length, length - 1 - step, step); });
  return gatherElements(x, broadcast(sources, x.shape()), time);
}

} // namespace

Family gatherOperators() {
  return {"Gathering",
          {{"Gather", gatherAlong},
           {"GatherElements", gatherEach},
           {"GatherND", gatherNd},
           {"ReverseSequence", reverseSequence}}};
}

} // namespace tenon::onnx
