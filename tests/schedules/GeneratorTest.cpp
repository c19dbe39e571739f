#include "tests/schedules/Trial.h"

#include "ir/Quantization.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <gtest/gtest.h>

namespace tenon::testing {
namespace {

/// The attributes and shapes of a random convolution or pooling.
struct Windows {
  Windows(Trial &trial, int64_t rank, int64_t inChannels, int64_t outChannels) {
    int64_t batch = trial.between(1, 2);
    input = {batch, inChannels};
    output = {batch, outChannels};
    for (int64_t d = 0; d < rank; ++d) {
      window.push_back(trial.oneOf({1, 2, 3, 3, 5}));
      strides.push_back(trial.oneOf({1, 1, 2, 3}));
      dilations.push_back(trial.oneOf({1, 1, 2}));
      int64_t reach = (window.back() - 1) * dilations.back() + 1;
      pads.push_back(trial.between(0, reach));
      input.push_back(reach + trial.awkward(rank == 3 ? 5 : 33) - 1);
      output.push_back(
          (input.back() + pads.back() + trial.between(0, reach) - reach) / strides.back() + 1);
    }
  }

  Value conv(Trial &trial, int64_t groups, bool isConstant) const {
    Shape shape{output[1], input[1] / groups};
    llvm::append_range(shape, window);
    Value x = trial.input(input), weight = isConstant ? trial.weight(shape) : trial.input(shape);
    return trial.withEpilogue(ConvOp::create(trial.graph.builder, trial.graph.location,
                                             withShape(x, output), x, weight, strides, dilations,
                                             pads, groups, ValueRange()),
                              1);
  }

  Shape input, output;
  Integers window, strides, dilations, pads;
};

Shape awkwardShape(Trial &trial, int64_t rank, int64_t most) {
  Shape shape;
  for (int64_t d = 0; d < rank; ++d)
    shape.push_back(trial.awkward(countOf(shape) > 500 ? 5 : most));
  return shape;
}

/// Some block rows are empty, and at times the whole weight is.
Value sparseMatmul(Trial &trial, int64_t tokens) {
  int64_t depth = trial.awkward(257), width = trial.awkward(128);
  BlockShape block{trial.oneOf({1, 1, 2, 3, 4, 4, 8, 16, 20}), trial.oneOf({1, 1, 1, 2, 4, 7})};
  double density = std::array{0.0, 0.05, 0.2, 0.2, 0.5, 1.0}[trial.between(0, 5)];
  std::vector<float> elements = trial.numbers(depth * width);
  for (int64_t n = 0; n < width; n += block.rows) {
    bool isEmpty = trial.chance(0.15);
    for (int64_t k = 0; k < depth; k += block.columns)
      if (isEmpty || !trial.chance(density))
        for (int64_t row = k; row < std::min(depth, k + block.columns); ++row)
          std::fill_n(&elements[row * width + n], std::min(block.rows, width - n), 0);
  }
  // The stored block need not be the one that the weight was pruned in.
  trial.block = trial.chance(0.8) ? block : BlockShape{trial.between(1, 9), trial.between(1, 3)};
  Value x = trial.input({tokens, depth});
  return trial.withEpilogue(
      trial.graph.matmul(x, trial.constant({depth, width}, std::move(elements))), 1);
}

TEST(Generators, Matmul) {
  checkAgainstPlainLoops("tiled", 24, [](Trial &trial) {
    Shape left = awkwardShape(trial, trial.between(0, 2), 3), right = left;
    int64_t depth = trial.awkward(97);
    left.append({trial.awkward(97), depth});
    right.append({depth, trial.awkward(128)});
    Value lhs = trial.chance(0.1) ? trial.weight(left) : trial.input(left);
    Value rhs = viewConstant(lhs) || trial.chance(0.5) ? trial.input(right) : trial.weight(right);
    return trial.withEpilogue(trial.graph.matmul(lhs, rhs), std::ssize(left) - 1);
  });
}

TEST(Generators, MatmulOfFewRowsInSeveralStreams) {
  checkAgainstPlainLoops("tiled", 6, [](Trial &trial) {
    int64_t depth = trial.oneOf({1024, 1028, 1030, 1031});
    Value x = trial.input({trial.between(1, 3), depth});
    return trial.graph.matmul(x, trial.weight({depth, trial.oneOf({64, 97})}));
  });
}

TEST(Generators, MatmulWithLongSums) {
  checkAgainstPlainLoops("tiled", 8, [](Trial &trial) {
    int64_t k = trial.oneOf({385, 769, 1536, 3 * 5 * 211});
    Shape b{k, trial.awkward(33)};
    Value a = trial.input({trial.awkward(17), k});
    return trial.graph.matmul(a, trial.chance(0.5) ? trial.input(b) : trial.weight(b));
  });
}

TEST(Generators, MatrixByVector) {
  checkAgainstPlainLoops("gemv", 16, [](Trial &trial) {
    int64_t k = trial.oneOf({15, 64, 257, 7001}), length = (1 << 15) / k + trial.awkward(33);
    Shape a = awkwardShape(trial, trial.between(0, 1), 3), b = a;
    bool isRow = trial.chance(0.5);
    a.append({isRow ? 1 : length, k});
    b.append({k, isRow ? length : 1});
    Value x = trial.input(a), y = !isRow && trial.chance(0.5) ? trial.weight(b) : trial.input(b);
    return trial.withEpilogue(trial.graph.matmul(x, y), std::ssize(a) - 1);
  });
}

TEST(Generators, MatmulWithNarrowWeights) {
  checkAgainstPlainLoops("tiled", 8, [](Trial &trial) {
    Shape shape{65, 97};
    std::vector<float> elements(countOf(shape));
    // Integers around 0 and around 100, then what only float16 and only bfloat16 hold.
    OpBuilder &builder = trial.graph.builder;
    Type byte = builder.getI8Type(), half = builder.getF16Type(), brain = builder.getBF16Type();
    auto [low, high, scale, narrow] =
        std::array{std::tuple(-128, 127, 1.0F, byte), std::tuple(-20, 235, 1.0F, byte),
                   std::tuple(-2000, 2000, 0x1p-24F, half),
                   std::tuple(-100, 100, 0x1p40F, brain)}[trial.between(0, 3)];
    for (float &element : elements)
      element = static_cast<float>(trial.between(low, high)) * scale;
    Value x = trial.input({trial.oneOf({1, 5, 64}), shape[0]});
    Value weight = trial.constant(shape, std::move(elements));
    rootOf(weight).getDefiningOp()->setAttr(widenedFromAttr, mlir::TypeAttr::get(narrow));
    Value y = trial.graph.matmul(x, weight);
    return trial.graph.map(shapeOf(y), y, {},
                           [unit = scale](const Body &body) { return body.inputs[0] / unit; });
  });
}

TEST(Generators, StrassenMatmul) {
  checkAgainstPlainLoops("strassen", 12, [](Trial &trial) {
    Shape shape{trial.oneOf({32, 64, 96}), trial.oneOf({32, 33, 48, 64, 97, 128, 257})};
    std::vector<float> elements = trial.numbers(countOf(shape));
    if (trial.chance(0.3))
      for (float &element : elements)
        element = std::round(element * 64) / 64;
    int64_t rows = trial.oneOf({32, 33, 37, 48, 65, 97});
    // At times one row is much smaller than the others, and its block is computed plainly.
    std::vector<float> scales(rows, 1);
    scales[trial.between(0, rows - 1)] = trial.chance(0.3) ? 1e-3 : 1;
    SmallVector<Value> factors{trial.input({rows, shape[0]}), trial.constant({rows, 1}, scales)};
    Value x = trial.graph.map({rows, shape[0]}, factors, {},
                              [](const Body &body) { return body.inputs[0] * body.inputs[1]; });
    return trial.withEpilogue(trial.graph.matmul(x, trial.constant(shape, std::move(elements))), 1);
  });
}

TEST(Generators, DirectConvolution) {
  checkAgainstPlainLoops("direct", 24, [](Trial &trial) {
    int64_t groups = trial.oneOf({1, 1, 2, 3}), rank = trial.between(1, 3);
    int64_t inChannels = groups * trial.awkward(17);
    Windows windows(trial, rank, inChannels, groups * trial.awkward(33));
    // Otherwise it could be pointwise, and become a matmul.
    windows.pads[0] = std::max<int64_t>(windows.pads[0], 1);
    return windows.conv(trial, groups, trial.chance(0.7));
  });
}

TEST(Generators, WinogradConvolution) {
  checkAgainstPlainLoops("winograd", 16, [](Trial &trial) {
    int64_t inChannels = trial.awkward(33);
    Windows windows(trial, 2, inChannels, trial.awkward(48));
    windows.dilations = {1, 1};
    for (int64_t d : {0, 1}) {
      // The windows overlap along one axis at least.
      int64_t stride = windows.strides[d] = trial.oneOf({1, 1, 2, 2, 3});
      bool overlaps = d == 0 ? trial.chance(0.8) : windows.window[0] <= windows.strides[0];
      int64_t taps = windows.window[d] =
          overlaps ? stride + trial.oneOf({1, 1, 2, 2, 4, 5}) : trial.oneOf({1, 2, 3, 3, 3, 7});
      windows.pads[d] = trial.between(0, taps - 1);
      windows.output[d + 2] = maximum(
          (windows.input[d + 2] + windows.pads[d] - trial.between(1, taps)) / stride + 1, 1);
    }
    return windows.conv(trial, 1, true);
  });
}

TEST(CpuGenerators, WinogradConvolutionOfAFixedLine) {
  checkAgainstPlainLoops("winograd_1d", 4, [](Trial &trial) {
    Windows windows(trial, 1, trial.awkward(24) + 7, trial.awkward(48));
    windows.dilations = {windows.strides[0] == 1 ? trial.oneOf({1, 3}) : 1};
    windows.window = {windows.strides[0] + trial.oneOf({1, 2, 5})};
    return windows.conv(trial, 1, true);
  });
}

TEST(Generators, DepthwiseConvolution) {
  checkAgainstPlainLoops("window", 12, [](Trial &trial) {
    int64_t channels = trial.awkward(48) + 1;
    return Windows(trial, trial.between(1, 3), channels, channels)
        .conv(trial, channels, trial.chance(0.7));
  });
}

TEST(Generators, Pooling) {
  checkAgainstPlainLoops("window", 12, [](Trial &trial) {
    int64_t channels = trial.awkward(48);
    Windows windows(trial, trial.between(1, 3), channels, channels);
    // Otherwise it could be global, and become a reduction.
    windows.pads[0] = std::max<int64_t>(windows.pads[0], 1);
    Value x = trial.input(windows.input);
    Combiner combiner = trial.chance(0.5) ? Combiner::Max : Combiner::Sum;
    return trial.withEpilogue(PoolOp::create(trial.graph.builder, trial.graph.location,
                                             withShape(x, windows.output), combiner, x,
                                             windows.window, windows.strides, windows.dilations,
                                             windows.pads, ValueRange()),
                              1);
  });
}

TEST(Generators, ReductionsSoftmaxAndNormalization) {
  checkAgainstPlainLoops("lines", 30, [](Trial &trial) {
    Shape shape = awkwardShape(trial, trial.between(1, 3), 97);
    int64_t axis = trial.between(0, std::ssize(shape) - 1), kind = trial.between(0, 4);
    shape[axis] = maximum(shape[axis], 3);
    Value x = trial.input(shape);
    Value y = kind == 0   ? trial.graph.softmax(x, axis)
              : kind <= 2 ? trial.graph.normalize(x, axis, 1e-2F, kind == 1)
                          : trial.graph.reduce(kind == 3 ? Combiner::Sum : Combiner::Min, x, axis);
    return trial.withEpilogue(y, axis);
  });
}

TEST(Generators, Range) {
  checkAgainstPlainLoops("lines", 10, [](Trial &trial) -> Value {
    Shape shape = awkwardShape(trial, trial.between(1, 3), 97);
    Value x = trial.input(shape);
    shape.back() = 2;
    return RangeOp::create(trial.graph.builder, trial.graph.location, withShape(x, shape), x);
  });
}

TEST(Generators, Attention) {
  checkAgainstPlainLoops("attention", 12, [](Trial &trial) {
    int64_t heads = trial.between(1, 3), queries = trial.awkward(48) + 3, keys = trial.awkward(65);
    int64_t depth = trial.awkward(33);
    Value query = trial.input({heads, queries, depth});
    Value scores = trial.graph.matmul(query, trial.input({heads, depth, keys}));
    Value weights = trial.graph.softmax(trial.withEpilogue(scores, 2), 2);
    return trial.graph.matmul(weights, trial.input({heads, keys, trial.awkward(33)}));
  });
}

TEST(Generators, MapsOfViews) {
  checkAgainstPlainLoops("map", 30, [](Trial &trial) {
    Shape shape = awkwardShape(trial, trial.between(0, 4), 65), repeated = shape, padded = shape;
    Integers starts(shape.size()), steps(shape.size());
    for (size_t d = 0; d < shape.size(); ++d) {
      repeated[d] = trial.chance(0.5) ? 1 : shape[d];
      steps[d] = trial.oneOf({1, 1, 2, -1});
      padded[d] = shape[d] * std::abs(steps[d]) + 1;
      starts[d] = steps[d] < 0 ? padded[d].fixed() - 1 : trial.between(0, 1);
    }
    SmallVector<Value> inputs{
        trial.input(shape), trial.input(repeated),
        trial.graph.slice(trial.input(padded), asExtents(starts), steps, shape),
        trial.graph.reshape(trial.input(Shape(llvm::reverse(shape))), shape)};
    return trial.graph.map(shape, inputs, {}, [](const Body &body) {
      return body.inputs[0].apply<mlir::math::TanhOp>() *
                 body.inputs[1].apply<mlir::math::ExpOp>() +
             body.inputs[2].apply<mlir::math::ErfOp>() - body.inputs[3];
    });
  });
}

TEST(Generators, MapsThatReadTablesIntoAConcat) {
  checkAgainstPlainLoops("map", 16, [](Trial &trial) {
    Shape shape = awkwardShape(trial, 3, 33);
    Value table = trial.input({shape[0], 7, shape[2] + 2});
    Value gathered = trial.graph.map(shape, {}, table, [](const Body &body) {
      return body.read(body.tables[0], {body.index(0), body.index(1) * 3 % 7, body.index(2) + 2});
    });
    Value other = trial.input(shape);
    return trial.graph.concat({gathered, other, gathered}, trial.between(0, 2));
  });
}

TEST(Generators, SparseAlongTokens) {
  checkAgainstPlainLoops("bsr_tokens", 30, [](Trial &trial) {
    return sparseMatmul(trial, std::max<int64_t>(trial.awkward(128), 2));
  });
}

TEST(Generators, SparseAlongFeatures) {
  checkAgainstPlainLoops("bsr_features", 24,
                         [](Trial &trial) { return sparseMatmul(trial, trial.awkward(17)); });
}

} // namespace
} // namespace tenon::testing
