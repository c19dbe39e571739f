#include "ir/weights/WeightBounds.h"

#include "ir/Attributes.h"

namespace tenon {
namespace {

constexpr int64_t wordDepth = 4;

int64_t excessOf(StepWeights weights, Dot dot) {
  return std::ssize(weights) - llvm::count(takeExcess(weights, dot), 0);
}

/// Moves the largest of the weights at `places` to `excess`, until those of `sign` are in bounds.
void takeLargest(StepWeights &weights, ArrayRef<int> places, int sign, StepWeights &excess) {
  auto sizeAt = [&](int place) { return std::max(weights[place] * sign, 0); };
  while (llvm::sum_of(llvm::map_range(places, sizeAt)) > largestBoundedSum) {
    int largest = std::ranges::max(places, {}, sizeAt);
    std::swap(weights[largest], excess[largest]);
  }
}

} // namespace

StepWeights takeExcess(StepWeights &weights, Dot dot) {
  // Each half of a word is one 16-bit sum, which the same half of the next word may join.
  static constexpr int places[] = {0, 1, 4, 5, 2, 3, 6, 7};
  size_t together = 2 * formatOf(dot).words;
  StepWeights excess{};
  for (ArrayRef<int> left = places; !left.empty(); left = left.drop_front(together))
    for (int sign : {1, -1})
      takeLargest(weights, left.take_front(together), sign, excess);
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
        bounds.excess += excessOf(weights, Dot::Maddubs);
        bounds.excessTwice += excessOf(weights, Dot::MaddubsTwice);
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
  std::optional<WeightBounds> bounds = weightBoundsOf(kernel);
  if (!bounds)
    return 1;
  int64_t count = dot == Dot::Maddubs ? bounds->excess : bounds->excessTwice;
  if (count == 0)
    return 0;
  int64_t words = ceilDiv(countOf(shapeOf(kernel->getOperand(1))), wordDepth);
  double share = static_cast<double>(count) / static_cast<double>(std::max<int64_t>(words, 1));
  return std::exp2(std::round(2 * std::log2(std::max(share, leastExcessShare))) / 2);
}

bool sumsFit(Operation *kernel, int bits) {
  // Signed activations span as much as unsigned ones, half of it to each side.
  constexpr int64_t span = 256;
  std::optional<WeightBounds> bounds = weightBoundsOf(kernel);
  return bounds && bounds->largestSum * span < int64_t{1} << (bits - 1);
}

} // namespace tenon
