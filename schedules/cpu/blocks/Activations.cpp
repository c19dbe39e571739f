#include "schedules/cpu/blocks/Activations.h"

#include "ir/builders/Elementary.h"
#include "ir/support/Invariant.h"
#include "schedules/emit/ScalarBody.h"

namespace arith = mlir::arith;

namespace tenon {
namespace {

constexpr int64_t scaleFactor = 0, correctionFactor = 1;

/// Floats near this are one apart, so adding it rounds a number, and leaves it in the low bits.
constexpr double rounder = 0x1.8p23;

/// All the lanes of all `vectors` combined.
Expr combineAll(const Emitter &emitter, Combiner combiner, ArrayRef<Expr> vectors) {
  Expr result = vectors.front();
  for (Expr vector : vectors.drop_front())
    result = combine(combiner, result, vector);
  return emitter.lane(emitter.acrossLanes(combiner, result), 0);
}

/// Magnitudes are in the order of their bits, where a NaN is the largest.
Expr largestMagnitude(const Emitter &emitter, ArrayRef<Expr> vectors) {
  auto bitsOf = [&](Expr x) {
    return x.to<arith::BitcastOp>(emitter.builder.getI32Type()) & INT32_MAX;
  };
  Expr largest = combineAll(emitter, Combiner::Max, llvm::map_to_vector(vectors, bitsOf));
  return maximum(largest, std::bit_cast<int32_t>(leastGroupMagnitude))
      .to<arith::BitcastOp>(emitter.builder.getF32Type());
}

} // namespace

Activations::Activations(Kernel &kernel, const BlockArithmetic &arithmetic, int64_t rows)
    : kernel_(kernel), op_(cast<BlockMatmulOp>(kernel.op)), arithmetic_(arithmetic),
      depth_(shapeOf(op_.getInput())[1].fixed()),
      paddedDepth_(roundUp(depth_, arithmetic.packing.block)),
      floats_(kernel.scratch({1, paddedDepth_ + kernel.target.lanes})),
      values_(kernel.scratch(Layout::plain({rows, offCacheSets(paddedDepth_)}),
                             arithmetic.activationType(kernel.builder))),
      factors_(kernel.scratch({rows, paddedDepth_ / arithmetic.packing.group(), 2})) {}

void Activations::prepare(const Index &row, const Index &source) const {
  applyPrologue(source);
  int64_t lanes = kernel_.target.lanes;
  kernel_.loop(ceilDiv(paddedDepth_ - depth_, lanes), [&](const Index &vector) {
    floats_.store(kernel_.floats(0), {0, vector * lanes + depth_}, {1, lanes, lanes});
  });
  kernel_.loop(paddedDepth_ / arithmetic_.packing.group(),
               [&](const Index &group) { arrangeGroup(row, group); });
}

Expr Activations::operand(const Index &row, const Index &step) const {
  return arithmetic_.broadcast(kernel_, values_.fixed(0, row).from(0, step * arithmetic_.depth()));
}

Expr Activations::scale(const Index &row, const Index &group) const {
  return kernel_.splat(factors_.load({row, group, scaleFactor}), kernel_.target.lanes);
}

Expr Activations::correction(const Index &row, const Index &group) const {
  return kernel_.splat(factors_.load({row, group, correctionFactor}), kernel_.target.lanes);
}

/// In every lane.
Expr Activations::meanOf(const Buffer &row, function_ref<Expr(Expr)> term) const {
  constexpr int64_t partials = 4;
  int64_t lanes = kernel_.target.lanes, left = depth_ % lanes;
  auto termsAt = [&](const Index &vector, int64_t count) {
    Expr terms = term(kernel_.splat(row.load({vector * lanes}, {0, count, lanes}), lanes));
    return kernel_.keepFirst(terms, count, kernel_.floats(0));
  };
  Values sums = kernel_.unrolledLoop(depth_ / lanes, partials, Values(partials, kernel_.floats(0)),
                                     [&](const Index &vector, int64_t partial, Values carried) {
                                       carried[partial] = carried[partial] + termsAt(vector, lanes);
                                       return carried;
                                     });
  if (left > 0)
    sums.push_back(termsAt(depth_ / lanes, left));
  return kernel_.splat(combineAll(kernel_, Combiner::Sum, sums) / depth_, lanes);
}

Expr Activations::Moments::centered(Expr x) const {
  for (Expr mean : means)
    x = x - mean;
  return x;
}

Activations::Moments Activations::momentsOf(const Buffer &row) const {
  BlockMatmulOp op = op_;
  Moments moments{{}, kernel_.floats(1)};
  while (op.getCentered() && moments.means.size() < 2)
    moments.means.push_back(meanOf(row, [&](Expr x) { return moments.centered(x); }));
  Expr variance = meanOf(row, [&](Expr x) {
    Expr centered = moments.centered(x);
    return centered * centered;
  });
  float epsilon = unwrap(op.getEpsilon()).convertToFloat();
  moments.reciprocalDeviation = 1 / elementary::sqrt(variance + epsilon);
  return moments;
}

void Activations::applyPrologue(const Index &source) const {
  BlockMatmulOp op = op_;
  Elementwise buffers{{kernel_.arguments[0].from(0, source)}, floats_};
  for (const Buffer &other : ArrayRef(kernel_.arguments).slice(2, op.getOthers().size()))
    buffers.sources.push_back(other.from(0, source));
  std::optional<Moments> moments;
  if (op.getEpsilon())
    moments = momentsOf(buffers.sources[0].fixed(0, 0));

  auto compute = [&](ArrayRef<Expr> sources, const Point &, Lanes lanes) {
    Values elements(sources);
    if (moments)
      elements[0] =
          moments->centered(kernel_.splat(sources[0], lanes.width)) * moments->reciprocalDeviation;
    if (op.getPrologue().empty())
      return elements[0];
    return unwrap(emitBody(kernel_, op.getPrologue(), elements, {.lanes = lanes}));
  };
  constexpr int64_t unroll = 4;
  buffers.sweep(kernel_, Point(2), {0, 1}, {1, depth_}, compute, kernel_.target.lanes, unroll);
}

void Activations::arrangeGroup(const Index &row, const Index &group) const {
  const BlockPacking &packing = arithmetic_.packing;
  int64_t size = packing.group();
  int64_t width = std::clamp(kernel_.target.lanes, BlockPacking::blockStep, size);
  Lanes lanes{1, width, width};
  Values vectors;
  for (int64_t first = 0; first < size; first += width)
    vectors.push_back(floats_.load({0, group * size + first}, lanes));
  auto store = [&](int64_t number, Expr vector) {
    values_.store(arithmetic_.arrange(kernel_, vector), {row, group * size + number * width},
                  lanes);
  };
  auto storeCorrection = [&](Expr sum) {
    float zero = packing.zeroType ? 1 : packing.zero - static_cast<float>(arithmetic_.codeOffset);
    factors_.store(sum * -zero, {row, group, correctionFactor});
  };

  if (arithmetic_.isFloat()) {
    for (int64_t number = 0; number < std::ssize(vectors); ++number)
      store(number, vectors[number]);
    return storeCorrection(combineAll(kernel_, Combiner::Sum, vectors));
  }
  Expr magnitude = largestMagnitude(kernel_, vectors), scale = magnitude / largestActivation;
  Expr reciprocal = kernel_.splat(largestActivation / magnitude, width);
  for (int64_t number = 0; number < std::ssize(vectors); ++number) {
    Expr shifted = vectors[number] * reciprocal + rounder;
    Expr bits = shifted.to<arith::BitcastOp>(kernel_.builder.getI32Type());
    store(number, bits.to<arith::TruncIOp>(values_.element()));
    vectors[number] = shifted - rounder;
  }
  factors_.store(scale, {row, group, scaleFactor});
  storeCorrection(combineAll(kernel_, Combiner::Sum, vectors) * scale);
}

} // namespace tenon
