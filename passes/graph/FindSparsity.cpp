#include "ir/ControlFlow.h"
#include "ir/weights/Packing.h"
#include "ir/weights/WeightMatrix.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace tenon {
namespace {

/// With fewer zeros than this, no sparse kernel can win.
constexpr double leastZeros = 0.15;

constexpr int64_t candidateRows[] = {1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 64};
constexpr int64_t candidateColumns[] = {2, 4, 8, 16, 32};

/// The weight of `matmul`, if a sparse kernel could take it.
std::optional<ConstantView> matrixOf(MatmulOp matmul) {
  return rankOf(matmul) == 2 ? packableWeight(matmul) : std::nullopt;
}

std::string nameOf(Value weight) {
  return rootOf(weight).getDefiningOp<ConstantOp>().getName().value_or("").str();
}

/// Each name must be that of a weight, whether in the model's function or in a branch or a loop.
Error checkNames(FuncOp model, const std::map<std::string, BlockShape> &forced) {
  std::set<std::string> names;
  for (FuncOp function : functionsFrom(model))
    for (MatmulOp matmul : function.getOps<MatmulOp>())
      if (matrixOf(matmul))
        names.insert(nameOf(matmul.getRhs()));
  names.erase("");
  for (const auto &[name, block] : forced)
    if (!names.contains(name))
      return badInput("'{0}' is not the weight of a MatMul, a Gemm or a 1x1 convolution, so it "
                      "cannot be made sparse; those are: {1}",
                      name, names.empty() ? "none" : llvm::join(names, ", "));
  return Error::success();
}

/// Estimates from a sample of the elements, so that a dense model's weights are not read twice.
bool mayBeSparse(const ConstantView &matrix) {
  Shape shape = matrix.layout.shape();
  int64_t n = shape[2].fixed();
  constexpr int64_t samples = 2048;
  int64_t zeros = 0;
  for (int64_t i = 0; i < samples; ++i) {
    auto position = static_cast<int64_t>(llvm::xxh3_64bits({reinterpret_cast<uint8_t *>(&i), 8}) %
                                         countOf(shape));
    zeros += isZeroAt(matrix, matrix.layout.offsetOf({0, position / n, position % n}).fixed());
  }
  return zeros >= samples * leastZeros;
}

/// The blocks worth considering for a K x N weight, and how many of each it would store.
std::map<BlockShape, int64_t> countCandidates(const Pattern &pattern, Extent k, Extent n) {
  std::map<BlockShape, int64_t> blocks;
  for (int64_t rows : candidateRows) {
    if (rows > n)
      break;
    int64_t narrow = blocks[{rows, 1}] = pattern.countBlocks({rows, 1});
    // A wider block saves only indices, so it is worth listing only if it stores no more zeros.
    for (int64_t columns : candidateColumns) {
      int64_t wide = columns <= k ? pattern.countBlocks({rows, columns}) : 0;
      if (wide == 0 || wide * columns > narrow + narrow / 100 || narrow == k * ceilDiv(n, rows))
        break;
      blocks[{rows, columns}] = wide;
    }
  }
  return blocks;
}

/// Lists no block if the weight is to stay dense.
Expected<Sparsity> analyse(Value weight, const ConstantView &matrix, bool automatic,
                           const std::map<std::string, BlockShape> &forced) {
  Sparsity sparsity{nameOf(weight)};
  Extent k = shapeOf(weight)[0], n = shapeOf(weight)[1];
  auto asked = forced.find(sparsity.weight);
  if (asked == forced.end()) {
    if (automatic && mayBeSparse(matrix))
      sparsity.blocks = countCandidates(Pattern(matrix), k, n);
    return sparsity;
  }
  auto [rows, columns] = asked->second;
  if (rows < 1 || columns < 1)
    return badInput("the block {0}x{1} for the weight '{2}' is empty; each side must be 1 or more",
                    rows, columns, sparsity.weight);
  BlockShape block{std::min(rows, n.fixed()), std::min(columns, k.fixed())};
  sparsity.forced = true;
  sparsity.blocks[block] = Pattern(matrix).countBlocks(block);
  return sparsity;
}

} // namespace

Error findSparsity(FuncOp function, bool automatic, const std::map<std::string, BlockShape> &forced,
                   ShouldStop shouldStop) {
  llvm::DenseMap<Value, Sparsity> known;
  for (MatmulOp matmul : opsOf<MatmulOp>(function)) {
    std::optional<ConstantView> matrix = matrixOf(matmul);
    if (!matrix)
      continue;
    if (shouldStop())
      break;
    Value weight = matmul.getRhs();
    auto [entry, isNew] = known.try_emplace(weight);
    Sparsity &sparsity = entry->second;
    if (isNew)
      if (Error error = analyse(weight, *matrix, automatic, forced).moveInto(sparsity))
        return error;
    if (!sparsity.blocks.empty())
      setSparsity(matmul, sparsity);
  }
  if (forced.empty() || !function.isPublic())
    return Error::success();
  return checkNames(function, forced);
}

} // namespace tenon
