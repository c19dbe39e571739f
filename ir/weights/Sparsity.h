// Where a weight's zeros are, counted by block.
#pragma once

#include "ir/weights/Constants.h"

#include "llvm/ADT/BitVector.h"

#include <map>

namespace tenon {

/// `rows` output features by `columns` input features.
struct BlockShape {
  int64_t rows, columns;
  int64_t size() const { return rows * columns; }

  /// How many such blocks cover a K x N weight.
  int64_t countIn(Extent k, Extent n) const {
    return countOf({ceilDiv(k, columns), ceilDiv(n, rows)});
  }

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
  int64_t depth_;                         ///< K
  std::vector<llvm::BitVector> features_; ///< for each of N, a bit for each of K
};

/// What `find-sparsity` writes on a matmul whose weight may be worth storing sparsely.
struct Sparsity {
  std::string weight;
  bool forced = false;                  ///< the user asked for the only block listed
  std::map<BlockShape, int64_t> blocks; ///< how many each shape would store

  bool operator==(const Sparsity &) const = default;
};

std::optional<Sparsity> sparsityOf(Operation *kernel);
void setSparsity(Operation *kernel, const Sparsity &sparsity);

/// The share of a matmul's blocks that are stored. Its sparsity must list `block`.
double densityOf(Operation *kernel, BlockShape block);

/// The block that the weight was most likely pruned in: the largest listed one that stores at most
/// 5% more elements than the smallest.
BlockShape naturalBlockOf(Operation *kernel);

} // namespace tenon
