// Where a weight's zeros are, counted by block.
#pragma once

#include "ir/weights/Constants.h"

#include "llvm/ADT/BitVector.h"

#include <map>

namespace tenon {

/// `rows` output features by `columns` input features.
struct BlockShape {
  Extent rows, columns;
  Extent size() const { return rows * columns; }
  auto operator<=>(const BlockShape &) const = default;
};

/// Which elements of a [1, K, N] weight are not zero.
class Pattern {
public:
  explicit Pattern(const ConstantView &matrix);

  /// For one block row, which of its blocks hold something.
  llvm::BitVector blocksOf(int64_t blockRow, BlockShape block) const;

  int64_t countBlocks(BlockShape block) const;

private:
  Extent depth_;
  std::vector<llvm::BitVector> features_;
};

/// What `find-sparsity` writes on a matmul whose weight may be worth storing sparsely.
struct Sparsity {
  std::string weight;
  bool forced = false;                  ///< the user asked for the only block listed
  std::map<BlockShape, int64_t> blocks; ///< how many each shape would store
};

std::optional<Sparsity> sparsityOf(Operation *kernel);
void setSparsity(Operation *kernel, const Sparsity &sparsity);

/// The share of a matmul's blocks that are stored.
double densityOf(Operation *kernel, BlockShape block);

/// The largest listed block that stores hardly more than the smallest does.
BlockShape naturalBlockOf(Operation *kernel);

} // namespace tenon
