#include "ir/weights/Sparsity.h"

namespace tenon {
namespace {
constexpr llvm::StringLiteral sparsityAttr = "tenon.sparsity";
} // namespace

Pattern::Pattern(const ConstantView &matrix) : depth_(matrix.layout.shape()[1]) {
  std::vector<int64_t> inputs = matrix.offsetsAlong(1), outputs = matrix.offsetsAlong(2);
  features_.assign(outputs.size(), llvm::BitVector(depth_));
  // A word of each feature at a time suits the cache whichever way the weight is stored.
  for (int64_t first = 0; first < depth_; first += 64)
    for (auto [feature, output] : llvm::zip(features_, outputs))
      for (int64_t k = first; k < std::min(first + 64, depth_); ++k)
        if (matrix.at<float>(matrix.layout.offset + output + inputs[k]) != 0)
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
  auto fields = kernel->getAttrOfType<mlir::DictionaryAttr>(sparsityAttr);
  if (!fields)
    return std::nullopt;
  Sparsity sparsity{fields.getAs<mlir::StringAttr>("weight").str(), fields.contains("forced"), {}};
  for (auto entry : fields.getAs<mlir::ArrayAttr>("blocks").getAsRange<mlir::DenseI64ArrayAttr>())
    sparsity.blocks[{entry[0], entry[1]}] = entry[2];
  return sparsity;
}

void setSparsity(Operation *kernel, const Sparsity &sparsity) {
  mlir::Builder builder(kernel);
  SmallVector<mlir::Attribute> blocks;
  for (auto [block, count] : sparsity.blocks)
    blocks.push_back(builder.getDenseI64ArrayAttr({block.rows, block.columns, count}));
  mlir::NamedAttrList fields;
  fields.set("weight", builder.getStringAttr(sparsity.weight));
  fields.set("blocks", builder.getArrayAttr(blocks));
  if (sparsity.forced)
    fields.set("forced", builder.getUnitAttr());
  kernel->setAttr(sparsityAttr, fields.getDictionary(kernel->getContext()));
}

double densityOf(Operation *kernel, BlockShape block) {
  ArrayRef<Extent> weight = shapeOf(kernel->getOperand(1)).take_back(2);
  int64_t all = ceilDiv(weight[0], block.columns) * ceilDiv(weight[1], block.rows);
  return static_cast<double>(sparsityOf(kernel)->blocks[block]) / static_cast<double>(all);
}

BlockShape naturalBlockOf(Operation *kernel) {
  Sparsity sparsity = *sparsityOf(kernel);
  BlockShape natural = sparsity.blocks.begin()->first;
  int64_t elements = sparsity.blocks[natural] * natural.size();
  for (auto [block, count] : sparsity.blocks)
    if (block.size() > natural.size() && count * block.size() <= elements + elements / 20)
      natural = block;
  return natural;
}

} // namespace tenon
