#include "ir/weights/WeightBounds.h"

#include "ir/Attributes.h"

#include <bit>

namespace tenon {
namespace {

constexpr int64_t wordDepth = 4;

int64_t nonZeroWords(const StepWeights &weights) {
  return llvm::count_if(std::bit_cast<std::array<int32_t, 2>>(weights),
                        [](int32_t word) { return word != 0; });
}

/// Gives `weight` what is left of the room for its sign, and returns the rest of it.
int8_t clip(int8_t &weight, int &positives, int &negatives) {
  int kept = std::clamp<int>(weight, -largestBoundedSum - negatives, largestBoundedSum - positives);
  positives += std::max(kept, 0);
  negatives += std::min(kept, 0);
  return static_cast<int8_t>(std::exchange(weight, static_cast<int8_t>(kept)) - kept);
}

} // namespace

StepWeights clipExcess(StepWeights &weights, Dot dot) {
  // Each half of a word is one 16-bit sum, which the same half of the next word may join.
  StepWeights excess{};
  for (int half : {0, 2}) {
    int positives = 0, negatives = 0;
    for (int first : {half, half + 4}) {
      for (int i : {first, first + 1})
        excess[i] = clip(weights[i], positives, negatives);
      if (dot == Dot::Maddubs)
        positives = negatives = 0;
    }
  }
  return excess;
}

WeightBounds WeightBounds::of(const WeightMatrix &matrix) {
  WeightBounds bounds{};
  for (int64_t b = 0; b < matrix.batch(); ++b) {
    std::vector<int64_t> magnitudes(matrix.n()), sums(matrix.n());
    for (int64_t k = 0; k < matrix.k(); k += 2 * wordDepth) {
      for (int64_t n = 0; n < matrix.n(); ++n) {
        StepWeights weights{};
        int magnitude = 0;
        for (int64_t i = 0; i < std::min(2 * wordDepth, matrix.k() - k); ++i) {
          weights[i] = matrix.byte(b, k + i, n);
          magnitude += std::abs(weights[i]);
          sums[n] += weights[i];
        }
        magnitudes[n] += magnitude;
        if (magnitude <= largestBoundedSum)
          continue;
        StepWeights copy = weights;
        bounds.excess += nonZeroWords(clipExcess(weights, Dot::Maddubs));
        bounds.excessTwice += nonZeroWords(clipExcess(copy, Dot::MaddubsTwice));
      }
    }
    for (auto [magnitude, sum] : llvm::zip(magnitudes, sums))
      bounds.largestSum = std::max(bounds.largestSum, (magnitude + std::abs(sum)) / 2);
  }
  return bounds;
}

std::optional<WeightBounds> weightBoundsOf(Operation *kernel) {
  if (auto bounds = kernel->getAttrOfType<WeightBoundsAttr>(weightBoundsAttr))
    return WeightBounds{bounds.getExcess(), bounds.getExcessTwice(), bounds.getLargestSum()};
  return std::nullopt;
}

void setWeightBounds(Operation *kernel, const WeightBounds &bounds) {
  kernel->setAttr(weightBoundsAttr,
                  getVerified<WeightBoundsAttr>(kernel->getContext(), bounds.excess,
                                                bounds.excessTwice, bounds.largestSum));
}

double excessShareOf(Operation *kernel, Dot dot) {
  constexpr double negligible = 1. / 1024;
  std::optional<WeightBounds> bounds = weightBoundsOf(kernel);
  if (!bounds)
    return 1;
  int64_t count = dot == Dot::Maddubs ? bounds->excess : bounds->excessTwice;
  int64_t words = ceilDiv(countOf(shapeOf(kernel->getOperand(1))), wordDepth);
  double share = static_cast<double>(count) / static_cast<double>(std::max<int64_t>(words, 1));
  return std::exp2(std::ceil(std::log2(std::max(share, negligible))));
}

bool sumsFit(Operation *kernel, int bits) {
  // Signed activations span as much as unsigned ones, half of it to each side.
  constexpr int64_t span = 256;
  std::optional<WeightBounds> bounds = weightBoundsOf(kernel);
  return bounds && bounds->largestSum * span < int64_t{1} << (bits - 1);
}

} // namespace tenon
