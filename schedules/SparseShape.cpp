#include "schedules/SparseShape.h"

#include "schedules/model/PlannedSizes.h"

#include <set>

namespace tenon {
namespace {

/// Of a stored block's first k, in all but very deep weights.
constexpr int64_t indexBytes = 2;

/// ONNX Runtime's dense product sums 256 of K at a time. One running sum over this much of K stays
/// within four times its error, at any density. A longer one is cut into blocks of `blockTerms`.
constexpr int64_t longestStretch = 768, blockTerms = 64;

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
      blockRows(ceilDiv(features, block.rows).fixed()),
      storedBlocks(unwrap(sparsityOf(matmul)).blocks[block]),
      storedBytes(storedBlocks * (block.size() * floatBytes + indexBytes)) {}

SparseShape SparseShape::planned() const {
  SparseShape shape = *this;
  shape.tokens = plannedSize(tokens, plannedRows);
  return shape;
}

double SparseShape::typicalShare() const {
  return std::max(real(tokens), 1.0) / real(planned().tokens);
}

bool SparseShape::isDeep() const { return k > longestStretch; }

SumBlocking SparseShape::sumBlocking(Extent stretch, int64_t sharers) const {
  if (stretch <= longestStretch * sharers)
    return SumBlocking::none();
  return {ceilDiv(stretch, block.columns * sharers).fixed(), ceilDiv(blockTerms, block.columns)};
}

} // namespace tenon
