#include "ir/weights/Sparsity.h"

#include "ir/Attributes.h"
#include "ir/weights/WeightMatrix.h"

namespace tenon {

Pattern::Pattern(const ConstantView &matrix) : depth_(matrix.layout.shape()[1].fixed()) {
  std::vector<int64_t> inputs = matrix.offsetsAlong(1), outputs = matrix.offsetsAlong(2);
  features_.assign(outputs.size(), llvm::BitVector(depth_));
  // K is tiled by 64, so that reads stay in cache whether the weight is stored by rows or columns.
  for (int64_t first = 0; first < depth_; first += 64)
    for (auto [feature, output] : llvm::zip(features_, outputs))
      for (int64_t k = first; k < std::min(first + 64, depth_); ++k)
        if (!isZeroAt(matrix, matrix.layout.offset.fixed() + output + inputs[k]))
          feature.set(k);
}

llvm::BitVector Pattern::blocksOf(int64_t blockRow, BlockShape block) const {
  llvm::BitVector used(depth_);
  for (const auto &feature :
       ArrayRef(features_).drop_front(blockRow * block.rows).take_front(block.rows))
    used |= feature;
  if (block.columns == 1)
    return used;
  llvm::BitVector blocks(ceilDiv(depth_, block.columns));
  for (unsigned k : used.set_bits())
    blocks.set(k / block.columns);
  return blocks;
}

int64_t Pattern::countBlocks(BlockShape block) const {
  int64_t count = 0;
  for (int64_t row = 0; row < ceilDiv(std::ssize(features_), block.rows); ++row)
    count += blocksOf(row, block).count();
  return count;
}

std::optional<Sparsity> sparsityOf(Operation *kernel) {
  if (auto sparsity = kernel->getAttrOfType<SparsityAttr>(sparsityAttr))
    return sparsity.getValue();
  return std::nullopt;
}

void setSparsity(Operation *kernel, const Sparsity &sparsity) {
  kernel->setAttr(sparsityAttr, getVerified<SparsityAttr>(kernel->getContext(), sparsity));
}

double densityOf(Operation *kernel, BlockShape block) {
  auto sparsity = kernel->getAttrOfType<SparsityAttr>(sparsityAttr);
  invariant(sparsity && sparsity.getValue().blocks.contains(block), "the block has been counted");
  ArrayRef<Extent> weight = shapeOf(kernel->getOperand(1));
  return static_cast<double>(sparsity.getValue().blocks.at(block)) /
         static_cast<double>(block.countIn(weight[0], weight[1]));
}

BlockShape naturalBlockOf(Operation *kernel) {
  Sparsity sparsity = unwrap(sparsityOf(kernel));
  BlockShape natural = sparsity.blocks.begin()->first;
  int64_t elements = sparsity.blocks[natural] * natural.size();
  for (auto [block, count] : sparsity.blocks)
    if (block.size() > natural.size() && count * block.size() <= elements + elements / 20)
      natural = block;
  return natural;
}

} // namespace tenon
