// Random schedules of products with block-quantised weights.
#include "tests/schedules/Trial.h"

#include "ir/BlockQuantization.h"

#include <gtest/gtest.h>

namespace tenon::testing {
namespace {

/// [depth, columns].
Value randomWeight(Trial &trial, int64_t depth, int64_t columns, bool allowsInt8) {
  const GraphBuilder &graph = trial.graph;
  int64_t bits = trial.oneOf({4, 4, 8}), block = trial.oneOf({8, 16, 32, 32, 96});
  std::vector<uint8_t> codes(columns * depth);
  for (uint8_t &code : codes)
    code = static_cast<uint8_t>(trial.between(0, (1 << bits) - 1));

  // Whole numbers below 256 fit in any type, and those below 2048 in float16.
  Shape blocks{columns, ceilDiv(depth, block)};
  auto multiples = [&](int64_t least, int64_t most, int exponent) {
    std::vector<float> numbers(countOf(blocks));
    for (float &number : numbers)
      number = std::ldexp(static_cast<float>(trial.between(least, most)), exponent);
    return trial.constant(blocks, std::move(numbers));
  };
  int digits = static_cast<int>(trial.oneOf({7, 10, 20})), fraction = trial.chance(0.3) ? 12 : 0;
  Value scales = multiples(-(1 << digits), 1 << digits, -digits - static_cast<int>(bits));
  Value zeros =
      trial.chance(0.4) ? multiples(5, 5, 0) : multiples(0, (1 << bits << fraction) - 1, -fraction);
  Value bytes = createConstant(graph.builder, graph.location,
                               tensorOf({columns, depth}, graph.builder.getI8Type()), codes);
  Value weight = BlockDequantizeOp::create(
      graph.builder, graph.location, withShape(scales, {columns, depth}), bytes, scales, zeros,
      bits, block, /*packed=*/false, /*signed_codes=*/false, allowsInt8);
  return graph.transpose(weight, {1, 0});
}

Value blockMatmul(Trial &trial, bool allowsInt8) {
  int64_t rows = trial.chance(0.4) ? 1 : trial.awkward(128), depth = trial.awkward(257);
  Shape shape{trial.chance(0.5) ? trial.open(rows) : rows, depth};
  Value x = trial.input(shape);
  // The last bit of a norm could decide how an activation is rounded.
  if (!allowsInt8 && trial.chance(0.5))
    x = trial.graph.normalize(x, 1, 1e-2F, trial.chance(0.5));
  if (trial.chance(0.5))
    x = trial.graph.map(shape, {x, trial.input(shape)}, {},
                        [](const Body &body) { return body.inputs[0] * body.inputs[1]; });
  Value weight = randomWeight(trial, depth, trial.awkward(129), allowsInt8);
  return trial.withEpilogue(trial.graph.matmul(x, weight), 1);
}

TEST(Blocks, FloatActivations) {
  checkAgainstPlainLoops("blocks", 8, [](Trial &trial) { return blockMatmul(trial, false); });
}

TEST(Blocks, Int8Activations) {
  checkAgainstPlainLoops("blocks*", 8, [](Trial &trial) { return blockMatmul(trial, true); });
}

} // namespace
} // namespace tenon::testing
