// Builds a random graph twice, and checks that random legal schedules, on operands in random
// layouts, give what the plain lowering does. On the CPU, both run between guard pages.
// TENON_TRIALS multiplies the number of seeds.
// TENON_TRIAL_TARGET names a target for the schedules, while the plain lowering stays on the CPU.
// A trial of more operations than TENON_TRIAL_FLOPS is only compiled.
#pragma once

#include "ir/builders/GraphBuilder.h"
#include "ir/weights/Sparsity.h"

#include <random>

namespace tenon::testing {

/// What a test writes its graph with. The same seed makes the same choices.
class Trial {
public:
  Trial(FuncOp function, OpBuilder &builder, uint64_t seed);

  int64_t between(int64_t low, int64_t high);
  int64_t oneOf(ArrayRef<int64_t> values) { return values[between(0, std::ssize(values) - 1)]; }
  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }

  /// 1, a prime, or a neighbour of a vector's width, up to `most`.
  int64_t awkward(int64_t most);

  /// A new symbol, with a random typical size and perhaps bounds, which is `size` in the run. It
  /// must be a whole extent of some input.
  Extent open(int64_t size);

  /// `shape` as it is in the run.
  std::vector<int64_t> inRun(ArrayRef<Extent> shape) const;

  /// A float32 input in a random layout.
  Value input(ArrayRef<Extent> shape);
  std::vector<float> numbers(int64_t count);
  Value constant(ArrayRef<Extent> shape, std::vector<float> elements);
  Value weight(ArrayRef<Extent> shape) { return constant(shape, numbers(countOf(shape))); }

  /// Perhaps a bias along `axis`, a residual and a ReLU, for fusion to find.
  Value withEpilogue(Value result, int64_t axis);

  Layout layoutFor(ArrayRef<Extent> shape);

  GraphBuilder graph;
  std::optional<BlockShape> block; ///< forced on every constant

private:
  FuncOp function_;
  std::mt19937_64 random_;
  Integers sizes_; ///< of the symbols, by their numbers
};

/// Fails unless some kernel of every trial can use `algorithm`, and all results agree. A name may
/// end with a *, which stands for any text.
void checkAgainstPlainLoops(StringRef algorithm, int seeds, function_ref<Value(Trial &)> build);

} // namespace tenon::testing
