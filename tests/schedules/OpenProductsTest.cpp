// Random schedules of products, attention and reductions, any of whose extents may be open.
#include "tests/schedules/Trial.h"

#include <gtest/gtest.h>

namespace tenon::testing {
namespace {

Extent perhapsOpen(Trial &trial, int64_t size) {
  return trial.chance(0.6) ? trial.open(size) : size;
}

/// The length of a sum, which is at times empty and at times longer than a block.
Extent openDepth(Trial &trial) {
  return trial.open(trial.chance(0.3) ? trial.oneOf({0, 385, 1031}) : trial.awkward(65));
}

/// A bias cannot lie along an open dimension, so the epilogue is a residual.
Value withResidual(Trial &trial, Value result) {
  Shape shape(shapeOf(result));
  SmallVector<Value> inputs{result, trial.input(shape)};
  return trial.graph.map(shape, inputs, {}, [](const Body &body) {
    return maximum(body.inputs[0] - body.inputs[1], -1);
  });
}

Value timesWeight(Trial &trial, int64_t rows, const Shape &shape, std::vector<float> elements) {
  Value x = trial.input({trial.open(rows), shape[0]});
  return trial.withEpilogue(trial.graph.matmul(x, trial.constant(shape, std::move(elements))), 1);
}

/// At times all of them fit in float16.
std::vector<float> denseElements(Trial &trial, const Shape &shape) {
  std::vector<float> elements = trial.numbers(countOf(shape));
  if (trial.chance(0.3))
    for (float &element : elements)
      element = std::round(element * 64) / 64;
  return elements;
}

Value sparseMatmul(Trial &trial) {
  // The deep one outgrows L1.
  Shape shape{trial.chance(0.4) ? 1543 : trial.awkward(257), trial.awkward(65)};
  trial.block = BlockShape{trial.oneOf({1, 3, 4, 16, 20}), trial.oneOf({1, 1, 2})};
  std::vector<float> elements = trial.numbers(countOf(shape));
  for (float &element : elements)
    element = trial.chance(0.03) ? element : 0;
  return timesWeight(trial, trial.awkward(128), shape, std::move(elements));
}

TEST(OpenProducts, MatmulWithAWeight) {
  checkAgainstPlainLoops("tiled", 8, [](Trial &trial) {
    Shape shape{trial.awkward(97), trial.awkward(128)};
    return timesWeight(trial, trial.awkward(257), shape, denseElements(trial, shape));
  });
}

TEST(OpenProducts, MatmulOfActivations) {
  checkAgainstPlainLoops("tiled", 8, [](Trial &trial) {
    Extent batch = perhapsOpen(trial, trial.awkward(3)), k = openDepth(trial);
    Value a = trial.input({batch, perhapsOpen(trial, trial.awkward(33) + 1), k});
    Value b = trial.input({batch, k, perhapsOpen(trial, trial.awkward(65) + 1)});
    return withResidual(trial, trial.graph.matmul(a, b));
  });
}

TEST(OpenProducts, MatrixByVector) {
  checkAgainstPlainLoops("gemv", 8, [](Trial &trial) {
    Extent batch = perhapsOpen(trial, trial.awkward(3)), k = openDepth(trial);
    Extent length = perhapsOpen(trial, trial.chance(0.2) ? 2100 : trial.awkward(257) + 1);
    bool isRow = trial.chance(0.5);
    Value a = trial.input({batch, isRow ? 1 : length, k});
    return withResidual(trial, trial.graph.matmul(a, trial.input({batch, k, isRow ? length : 1})));
  });
}

TEST(OpenProducts, StrassenMatmul) {
  checkAgainstPlainLoops("strassen", 4, [](Trial &trial) {
    Shape shape{trial.oneOf({32, 96}), trial.oneOf({33, 64, 97, 128})};
    return timesWeight(trial, trial.oneOf({33, 96, 97, 107, 301}), shape,
                       denseElements(trial, shape));
  });
}

TEST(OpenProducts, SparseAlongTokens) { checkAgainstPlainLoops("bsr_tokens", 6, sparseMatmul); }

TEST(OpenProducts, SparseAlongFeatures) { checkAgainstPlainLoops("bsr_features", 6, sparseMatmul); }

TEST(OpenProducts, Attention) {
  checkAgainstPlainLoops("attention", 8, [](Trial &trial) {
    Extent heads = perhapsOpen(trial, trial.between(1, 3));
    Extent queries = perhapsOpen(trial, trial.awkward(65) + 3);
    Extent keys = perhapsOpen(trial, trial.awkward(257) + 1);
    Extent depth = trial.chance(0.2) ? trial.open(trial.awkward(33)) : trial.awkward(33);
    Value query = trial.input({heads, queries, depth});
    Value scores = trial.graph.matmul(query, trial.input({heads, depth, keys}));
    Value weights = trial.graph.softmax(withResidual(trial, scores), 2);
    return trial.graph.matmul(weights, trial.input({heads, keys, depth}));
  });
}

TEST(OpenProducts, ReductionsSoftmaxAndNormalization) {
  checkAgainstPlainLoops("lines", 20, [](Trial &trial) {
    int64_t rank = trial.between(1, 3), axis = trial.between(0, rank - 1);
    Shape shape;
    for (int64_t d = 0; d < rank; ++d)
      shape.push_back(perhapsOpen(trial, d == axis ? trial.awkward(257) + 2 : trial.awkward(65)));
    Value x = trial.input(shape);
    int64_t kind = trial.between(0, 4);
    Value y = kind == 0   ? trial.graph.softmax(x, axis)
              : kind <= 2 ? trial.graph.normalize(x, axis, 1e-2F, kind == 1)
                          : trial.graph.reduce(kind == 3 ? Combiner::Sum : Combiner::Min, x, axis);
    return withResidual(trial, y);
  });
}

} // namespace
} // namespace tenon::testing
