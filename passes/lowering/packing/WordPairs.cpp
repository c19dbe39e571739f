#include "passes/lowering/packing/WordPairs.h"

namespace tenon {
namespace {

/// A partner is looked for only this far ahead, so that a kernel still reads A roughly in order.
constexpr int64_t mostTried = 48;

/// How much of the bound a word uses: for each column and half, of its positive and negative side.
using Usage = std::vector<uint8_t>;

void addUsage(Usage &usage, StepWeights weights) {
  takeExcess(weights, Dot::Maddubs); // which no partner could save
  for (int half : {0, 2})
    for (int sign : {1, -1})
      usage.push_back(std::max(weights[half] * sign, 0) + std::max(weights[half + 1] * sign, 0));
}

int overflowsOf(const Usage &a, const Usage &b) {
  int count = 0;
  for (size_t i = 0; i < a.size(); ++i)
    count += a[i] + b[i] > largestBoundedSum;
  return count;
}

} // namespace

std::vector<int64_t> pairWords(int64_t words, int64_t columns,
                               function_ref<StepWeights(int64_t word, int64_t column)> weightsOf) {
  std::vector<Usage> usages(words);
  std::vector<int64_t> order;
  for (int64_t word = 0; word < words; ++word) {
    order.push_back(word);
    usages[word].reserve(4 * columns);
    for (int64_t column = 0; column < columns; ++column)
      addUsage(usages[word], weightsOf(word, column));
  }
  for (int64_t first = 0; first < words; first += 2) {
    int64_t best = first + 1, end = std::min(best + mostTried, words);
    int fewest = INT_MAX;
    for (int64_t other = first + 1; other < end && fewest > 0; ++other) {
      if (int count = overflowsOf(usages[order[first]], usages[order[other]]); count < fewest) {
        fewest = count;
        best = other;
      }
    }
    std::rotate(order.begin() + first + 1, order.begin() + best, order.begin() + best + 1);
  }
  return order;
}

} // namespace tenon
