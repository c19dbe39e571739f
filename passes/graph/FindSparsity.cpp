#include "ir/weights/Packing.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace tenon {
namespace {

/// With fewer zeros than this, no sparse kernel can win.
constexpr double leastZeros = 0.15;

constexpr Extent candidateRows[] = {1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 64};
constexpr Extent candidateColumns[] = {2, 4, 8, 16, 32};

/// Estimates from a spread of elements, so that a dense model's weights are not read twice.
bool mayBeSparse(const ConstantView &matrix) {
  Shape shape = matrix.layout.shape();
  constexpr int64_t samples = 2048;
  int64_t zeros = 0;
  for (int64_t i = 0; i < samples; ++i) {
    auto position = static_cast<int64_t>(llvm::xxh3_64bits({reinterpret_cast<uint8_t *>(&i), 8}) %
                                         countOf(shape));
    zeros += matrix.at<float>(
                 matrix.layout.offsetOf({0, position / shape[2], position % shape[2]})) == 0;
  }
  return zeros >= samples * leastZeros;
}

std::map<BlockShape, int64_t> countCandidates(const Pattern &pattern, Extent depth, Extent width) {
  std::map<BlockShape, int64_t> blocks;
  for (Extent rows : candidateRows) {
    if (rows > width)
      break;
    int64_t narrow = blocks[{rows, 1}] = pattern.countBlocks({rows, 1});
    // A wider block saves only indices, so it is worth listing only if it stores no more zeros.
    for (Extent columns : candidateColumns) {
      int64_t wide = columns <= depth ? pattern.countBlocks({rows, columns}) : 0;
      if (wide == 0 || wide * columns > narrow + narrow / 100 ||
          narrow == depth * ceilDiv(width, rows))
        break;
      blocks[{rows, columns}] = wide;
    }
  }
  return blocks;
}

} // namespace

Error findSparsity(FuncOp function, bool automatic, const std::map<std::string, BlockShape> &forced,
                   ShouldStop shouldStop) {
  std::set<std::string> names;
  llvm::DenseMap<Value, Sparsity> known;
  for (MatmulOp matmul : opsOf<MatmulOp>(function)) {
    std::optional<ConstantView> matrix = constantWeight(matmul);
    if (!matrix || rankOf(matmul) != 2)
      continue;
    if (shouldStop())
      break;
    Value weight = matmul.getRhs();
    auto [entry, isNew] = known.try_emplace(weight);
    Sparsity &sparsity = entry->second;
    if (isNew) {
      sparsity.weight = rootOf(weight).getDefiningOp<ConstantOp>().getName().value_or("").str();
      names.insert(sparsity.weight);
      Extent depth = shapeOf(weight)[0], width = shapeOf(weight)[1];
      if (auto asked = forced.find(sparsity.weight); asked != forced.end()) {
        if (asked->second.rows < 1 || asked->second.columns < 1)
          return badInput(
              "the block {0}x{1} for the weight '{2}' is empty; each side must be 1 or more",
              asked->second.rows, asked->second.columns, asked->first);
        BlockShape block{std::min(asked->second.rows, width),
                         std::min(asked->second.columns, depth)};
        sparsity.forced = true;
        sparsity.blocks[block] = Pattern(*matrix).countBlocks(block);
      } else if (automatic && mayBeSparse(*matrix)) {
        sparsity.blocks = countCandidates(Pattern(*matrix), depth, width);
      }
    }
    if (!sparsity.blocks.empty())
      setSparsity(matmul, sparsity);
  }

  names.erase("");
  for (const auto &[name, block] : forced)
    if (!names.contains(name))
      return badInput("'{0}' is not the weight of a MatMul, a Gemm or a 1x1 convolution, so it "
                      "cannot be made sparse; those are: {1}",
                      name, names.empty() ? "none" : llvm::join(names, ", "));
  return Error::success();
}

} // namespace tenon
