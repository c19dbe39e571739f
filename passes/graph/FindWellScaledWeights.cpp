#include "ir/Exactness.h"
#include "ir/weights/Packing.h"
#include "ir/weights/WellScaled.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

/// Strassen's algorithm gains nothing if M, N or K is smaller.
constexpr int64_t shortestSide = 32;

/// Sums of several such norms stay far from overflow.
constexpr float largestNorm = 1e15F;

/// False if any is NaN or infinite.
bool areSimilar(ArrayRef<float> norms) {
  float least = *llvm::min_element(norms);
  return llvm::all_of(
      norms, [&](float norm) { return norm <= least * wellScaledRatio && norm < largestNorm; });
}

bool isWellScaled(const ConstantView &matrix) {
  // The weight is read in the order in which it is stored: its "rows" are the contiguous ones.
  int64_t inner = matrix.layout.innerDimension() == 1 ? 1 : 2, outer = inner == 1 ? 2 : 1;
  std::vector<int64_t> rows = matrix.offsetsAlong(outer), columns = matrix.offsetsAlong(inner);
  std::vector<float> rowNorms, columnNorms(columns.size());
  for (int64_t row : rows) {
    std::array<float, 4> accumulators{};
    for (size_t i = 0; i < columns.size(); ++i) {
      float magnitude =
          std::fabs(matrix.at<float>(matrix.layout.offset.fixed() + row + columns[i]));
      accumulators[i % accumulators.size()] += magnitude;
      columnNorms[i] += magnitude;
    }
    rowNorms.push_back(llvm::sum_of(accumulators));
  }
  return areSimilar(rowNorms) && areSimilar(columnNorms);
}

bool isCandidate(MatmulOp matmul) {
  return rankOf(matmul) == 2 && !isExact(matmul) && shapeOf(matmul.getLhs())[1] >= shortestSide &&
         shapeOf(matmul)[0].highest() >= shortestSide && shapeOf(matmul)[1] >= shortestSide;
}

} // namespace

void findWellScaledWeights(FuncOp function, ShouldStop shouldStop) {
  llvm::DenseMap<Value, bool> known;
  for (MatmulOp matmul : opsOf<MatmulOp>(function)) {
    if (shouldStop())
      return;
    std::optional<ConstantView> matrix = constantWeight(matmul);
    if (!matrix || !isCandidate(matmul))
      continue;
    Value weight = matmul.getRhs();
    auto [entry, isNew] = known.try_emplace(weight);
    // A weight of small integers may give exact sums, which Strassen's algorithm would round.
    if (isNew)
      entry->second = narrowingOf(weight).storage != Storage::Int8 && isWellScaled(*matrix);
    if (entry->second)
      matmul->setAttr(wellScaledAttr, mlir::UnitAttr::get(function.getContext()));
  }
}

} // namespace tenon
