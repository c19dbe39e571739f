#include "ir/Compute.h"
#include "tests/schedules/Trial.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <gtest/gtest.h>

namespace tenon::testing {
namespace {

/// An input that has most of the axes, in any order. Some are windows, strided or reversed.
Access randomAccess(Trial &trial, const Computation &computation) {
  Access access;
  for (int64_t axis = 0; axis < computation.axisCount(); ++axis) {
    // An open extent has to be a whole dimension of some input.
    bool isWhole = computation.extents[axis].isOpen() && computation.accesses.empty();
    if (!isWhole && trial.chance(0.3))
      continue;
    AffineIndex index = AffineIndex::of(axis, computation.extents.size());
    if (!isWhole && trial.chance(0.25))
      index.coefficients[trial.between(0, computation.axisCount() - 1)] = trial.oneOf({1, 2, -1});
    index.offset = -index.low(computation.extents);
    access.indices.insert(access.indices.begin() + trial.between(0, std::ssize(access.indices)),
                          index);
  }
  Shape shape;
  for (AffineIndex &index : access.indices) {
    bool isOpen =
        llvm::any_of(index.axes(), [&](int64_t it) { return computation.extents[it].isOpen(); });
    if (isOpen)
      index = AffineIndex::of(index.axes().front(), computation.extents.size());
    shape.push_back(index.high(computation.extents) + 1);
  }
  bool isConstant = !computation.accesses.empty() && isFixed(shape) && trial.chance(0.4);
  access.tensor = isConstant ? trial.weight(shape) : trial.input(shape);
  return access;
}

Value randomCompute(Trial &trial, bool isOpen) {
  Computation computation{.combiner = Combiner(trial.oneOf({0, 0, 2, 3})),
                          .rank = trial.between(1, 3)};
  int64_t points = 1;
  for (int64_t axes = computation.rank + trial.between(1, 2); axes > 0; --axes) {
    int64_t size = trial.awkward(points > 300 ? 5 : 33);
    points *= size;
    computation.extents.push_back(isOpen && trial.chance(0.4) ? trial.open(size) : size);
  }
  for (int input = 0; input < 2; ++input)
    computation.accesses.push_back(randomAccess(trial, computation));
  int64_t formula = trial.between(0, 3), axis = trial.between(0, computation.axisCount() - 1);
  Value result = computation.build(trial.graph, [&](const Body &body) {
    Expr a = body.inputs[0], b = body.inputs[1];
    if (formula == 0)
      return select(body.index(axis) < 3, a, b);
    if (formula == 1)
      return computation.combiner == Combiner::Sum ? a * a * b * b : a + b;
    return formula == 2 ? (a - b).apply<mlir::math::AbsFOp>() : minimum(a, b);
  });
  return computation.extents[0].isFixed() ? trial.withEpilogue(result, 0) : result;
}

TEST(Generators, LoopNest) {
  checkAgainstPlainLoops("nest", 24, [](Trial &trial) { return randomCompute(trial, false); });
}

TEST(Generators, OpenLoopNest) {
  checkAgainstPlainLoops("nest", 16, [](Trial &trial) { return randomCompute(trial, true); });
}

} // namespace
} // namespace tenon::testing
