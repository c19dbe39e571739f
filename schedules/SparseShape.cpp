#include "schedules/SparseShape.h"

#include <set>

namespace tenon {
namespace {

/// Of a stored block's first k, in all but very deep weights.
constexpr int64_t indexBytes = 2;

/// One running sum is about as exact as a dense product's blocks while both of these hold: the mean
/// row stores few enough weights, and K bounds how many more any other row can store.
constexpr int64_t longestMeanSum = 384, longestUnblockedK = 4096;

/// The terms in each block of a longer sum.
constexpr int64_t blockTerms = 256;

} // namespace

BlockKnobs<KnobValues> blockSpace(Operation *matmul) {
  std::set<int64_t> rows, columns;
  Sparsity sparsity = unwrap(sparsityOf(matmul));
  for (BlockShape block : llvm::make_first_range(sparsity.blocks)) {
    rows.insert(block.rows);
    columns.insert(block.columns);
  }
  return {{rows.begin(), rows.end()}, {columns.begin(), columns.end()}};
}

SparseShape::SparseShape(Operation *matmul, BlockKnobs<int64_t> knobs)
    : tokens(shapeOf(matmul->getOperand(0))[0]), k(shapeOf(matmul->getOperand(0))[1]),
      features(shapeOf(matmul->getResult(0))[1]), block{knobs.rows, knobs.columns},
      blockRows(ceilDiv(features, block.rows)),
      storedBlocks(unwrap(sparsityOf(matmul)).blocks[block]),
      storedBytes(storedBlocks * (block.size() * floatBytes + indexBytes)) {}

SumBlocking SparseShape::sumBlocking(int64_t sharers) const {
  if (steps() <= longestMeanSum * blockRows * sharers && k <= longestUnblockedK * sharers)
    return SumBlocking::none();
  return {ceilDiv(k, block.columns * sharers), ceilDiv(blockTerms, block.columns)};
}

} // namespace tenon
