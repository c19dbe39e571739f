// Products, rows and maps whose extents are open, in a suite that the GPU's generators run too.
#include "tests/schedules/Trial.h"

#include <gtest/gtest.h>

namespace tenon::testing {
namespace {

Extent perhapsOpen(Trial &trial, int64_t size) {
  return trial.chance(0.7) ? trial.open(size) : size;
}

TEST(Generators, MatmulOfOpenOperands) {
  checkAgainstPlainLoops("tiled", 8, [](Trial &trial) {
    Extent batch = perhapsOpen(trial, trial.between(1, 3));
    Extent k = trial.open(trial.oneOf({0, 1, 17, 64, 801}));
    Value a = trial.input({batch, perhapsOpen(trial, trial.awkward(33)), k});
    return trial.graph.matmul(a, trial.input({batch, k, perhapsOpen(trial, trial.awkward(33))}));
  });
}

TEST(Generators, SparseMatmulOfOpenTokens) {
  checkAgainstPlainLoops("bsr_features", 4, [](Trial &trial) {
    Shape shape{trial.awkward(33), trial.awkward(48)};
    std::vector<float> elements = trial.numbers(countOf(shape));
    for (float &element : elements)
      element = trial.chance(0.2) ? element : 0;
    trial.block = {trial.oneOf({1, 4}), 1};
    Value x = trial.input({trial.open(trial.awkward(65)), shape[0]});
    return trial.withEpilogue(trial.graph.matmul(x, trial.constant(shape, std::move(elements))), 1);
  });
}

TEST(Generators, RowsOfOpenLengthAndCount) {
  checkAgainstPlainLoops("lines", 8, [](Trial &trial) {
    int64_t axis = trial.between(0, 1), kind = trial.between(0, 2);
    Shape shape(2, perhapsOpen(trial, trial.awkward(33) + 1));
    shape[axis] = trial.open(trial.oneOf({1, 5, 65, 1025}));
    Value x = trial.input(shape);
    if (kind == 0)
      return trial.graph.softmax(x, axis);
    return kind == 1 ? trial.graph.normalize(x, axis, 1e-2F, true)
                     : trial.graph.reduce(Combiner::Sum, x, axis);
  });
}

TEST(Generators, MapsOfOpenShapesInAnyLayouts) {
  checkAgainstPlainLoops("map", 8, [](Trial &trial) {
    Shape shape{trial.open(trial.awkward(9))};
    shape.push_back(perhapsOpen(trial, trial.awkward(33)));
    shape.push_back(perhapsOpen(trial, trial.awkward(33)));
    SmallVector<Value> inputs{trial.input(shape), trial.input({shape[0], 1, shape[2]})};
    return trial.graph.map(shape, inputs, {},
                           [](const Body &body) { return body.inputs[0] - 2 * body.inputs[1]; });
  });
}

} // namespace
} // namespace tenon::testing
