// Operators that pick elements by index.
#include "compiler/onnx/operators/Operators.h"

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
  int64_t batch = node.integer("batch_dims", 0), depth = indices.extent(-1).fixed();
  if (batch < 0 || batch >= indices.rank() || batch + depth > x.rank() ||
      x.shape().take_front(batch) != indices.shape().take_front(batch))
    refuse("indices of shape {0} with {1} batch dimensions do not fit data of shape {2}",
           toString(indices.shape()), batch, toString(x.shape()));
  ArrayRef<Extent> batches = x.shape().take_front(batch), indexed = x.shape().slice(batch, depth);
  Tensor rows = checkCoordinates(indices, indexed);
  Tensor firsts = iota(node.graph(), productOf(batches)) * productOf(indexed);
  rows = rows + reshape(firsts, joined(batches, Shape(rows.rank() - batch, 1)));
  return gather(merge(x, 0, batch + depth), rows, 0);
}

/// The row-major positions of the elements of the known `x` that are not zero.
Integers positionsOfNonZeros(const Tensor &x) {
  Integers positions;
  for (auto [position, set] : llvm::enumerate(knownIntegers(castTo(x, DType::Bool))))
    if (set)
      positions.push_back(static_cast<int64_t>(position));
  return positions;
}

Tensor compress(const Node &node) {
  Tensor x = node.has("axis") ? node.input(0) : flatten(node.input(0));
  int64_t axis = node.integer("axis", 0);
  Tensor kept = constant(node.graph(), positionsOfNonZeros(node.input(1)));
  return gather(x, checkIndices(kept, x.extent(axis)), axis);
}

[[noreturn]] Tensor refuseDataDependent(const Node &node) {
  SmallVector<StringRef> names;
  for (auto [index, operand] : llvm::enumerate(node.operands()))
    if (operand.value && !isKnown(operand))
      names.push_back(node.inputName(index));
  if (names.empty())
    refuse("it is not supported, even on constants");
  refuse("the shape of its output '{0}' depends on the data, but every shape must be known at "
         "compile time. Cut the graph before it with outputs=['{1}'] (--outputs), and do the rest "
         "outside the module",
         node.outputName(0), llvm::join(names, "', '"));
}

Tensor nonZero(const Node &node) {
  Tensor x = node.input(0);
  if (!isKnown(x))
    refuseDataDependent(node);
  Integers positions = positionsOfNonZeros(x), coordinates;
  for (int64_t d = 0; d < x.rank(); ++d)
    for (int64_t position : positions)
      coordinates.push_back(position / countOf(x.shape().drop_front(d + 1)) % x.extent(d).fixed());
  return reshape(constant(node.graph(), coordinates), {x.rank(), std::ssize(positions)});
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
  StringRef refused = "Refused: the output's shape depends on the data.";
  return {"Gathering",
          {{"Compress", compress, "condition"},
           {"Gather", gatherAlong},
           {"GatherElements", gatherEach},
           {"GatherND", gatherNd},
           {"NonMaxSuppression", refuseDataDependent, "", refused},
           {"NonZero", nonZero, "X"},
           {"ReverseSequence", reverseSequence},
           {"Unique", refuseDataDependent, "", refused}}};
}

} // namespace tenon::onnx
