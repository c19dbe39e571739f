#include "ir/weights/Packing.h"
#include "ir/weights/WellScaled.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

/// No algorithm that asks could gain on a product with a shorter side.
constexpr Extent shortestSide = 32;

/// Sums of several such magnitudes stay far from overflow.
constexpr float largestMagnitude = 1e15F;

bool areAlike(ArrayRef<float> magnitudes) {
  float least = *llvm::min_element(magnitudes);
  return llvm::all_of(magnitudes, [&](float magnitude) {
    return magnitude <= least * wellScaledRatio && magnitude < largestMagnitude;
  });
}

bool isEven(const ConstantView &matrix) {
  // The weight is read in the order in which it is stored.
  int64_t inner = matrix.layout.innerDimension() == 1 ? 1 : 2;
  std::vector<int64_t> lines = matrix.offsetsAlong(3 - inner), steps = matrix.offsetsAlong(inner);
  std::vector<float> along, across(steps.size());
  for (int64_t line : lines) {
    std::array<float, 4> sums{};
    for (size_t i = 0; i < steps.size(); ++i) {
      float magnitude = std::fabs(matrix.at<float>(matrix.layout.offset + line + steps[i]));
      sums[i % sums.size()] += magnitude;
      across[i] += magnitude;
    }
    along.push_back(llvm::sum_of(sums));
  }
  return areAlike(along) && areAlike(across);
}

} // namespace

void findEvenWeights(FuncOp function, ShouldStop shouldStop) {
  llvm::DenseMap<Value, bool> known;
  for (MatmulOp matmul : opsOf<MatmulOp>(function)) {
    if (shouldStop())
      return;
    std::optional<ConstantView> matrix = constantWeight(matmul);
    if (!matrix || sparsityOf(matmul) || rankOf(matmul) != 2 ||
        shapeOf(matmul.getLhs())[1] < shortestSide ||
        *llvm::min_element(shapeOf(matmul)) < shortestSide)
      continue;
    auto [entry, isNew] = known.try_emplace(matmul.getRhs());
    // Sums of products of integers are exact as they are, and must stay so.
    if (isNew)
      entry->second = narrowingOf(matmul.getRhs()).storage != Storage::Int8 && isEven(*matrix);
    if (entry->second)
      matmul->setAttr(wellScaledAttr, mlir::UnitAttr::get(function.getContext()));
  }
}

} // namespace tenon
