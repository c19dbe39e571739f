#include "schedules/cpu/blocks/BlockTile.h"

#include "ir/builders/Conversions.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/emit/Widening.h"

namespace arith = mlir::arith;

namespace tenon {
namespace {

int64_t groupsPerBlock(const BlockPacking &packing) { return packing.block / packing.group(); }

int64_t wordsPerGroup(const BlockPacking &packing) {
  return packing.group() / packing.codesPerWord();
}

/// The parts of `bits` of each of `words`, each in a lane of its own.
Expr fieldsOf(const Emitter &emitter, Expr words, int64_t bits) {
  OpBuilder &builder = emitter.builder;
  int64_t perWord = 32 / bits, count = widthOf(words);
  if (count > 1 && emitter.target.device == Device::Cpu)
    return reinterpret(words, builder.getIntegerType(bits));
  // OpenCL C has no vectors of one word, and its printer keeps the number of lanes in a cast.
  auto lanes = llvm::seq(count * perWord);
  auto sources = llvm::map_to_vector(lanes, [&](int64_t lane) { return lane / perWord; });
  words = count == 1 ? emitter.splat(words, perWord) : emitter.shuffle(words, words, sources);
  auto shifts = llvm::map_to_vector(
      lanes, [&](int64_t lane) { return static_cast<int32_t>(lane % perWord * bits); });
  Value positions = arith::ConstantOp::create(
      builder, emitter.location,
      mlir::DenseElementsAttr::get(cast<mlir::VectorType>(words.type()), ArrayRef(shifts)));
  return (words >> words.with(positions)).to<arith::TruncIOp>(builder.getIntegerType(bits));
}

/// The code for one group of K of a tile.
class GroupProduct {
public:
  GroupProduct(const BlockTile &tile, const Index &first, int64_t rows, const Index &block,
               const Index &part)
      : tile_(tile), arithmetic_(tile.arithmetic), first_(first), block_(block), part_(part),
        group_(block * groupsPerBlock(arithmetic_.packing) + part), rows_(rows),
        vectors_(std::ssize(tile.panels)) {}

  /// `totals`, row by row, plus the group's products.
  Values addTo(Values totals) const {
    // Were this loop unrolled, LLVM would finish one row after another, and spill the weights.
    Values sums = tile_.emitter.loop(
        {1, wordsPerGroup(arithmetic_.packing)}, addWord(0, {}),
        [&](const Index &word, Values carried) { return addWord(word, std::move(carried)); });
    Values scales;
    for (const BlockPanel *panel : tile_.panels)
      scales.push_back(panel->scales(block_));
    for (int64_t row = 0; row < rows_; ++row) {
      Values products = unscaledProducts(row, ArrayRef(sums).slice(row * vectors_, vectors_));
      for (int64_t panel = 0; panel < vectors_; ++panel) {
        Expr &total = totals[row * vectors_ + panel];
        total = multiplyAdd(products[panel], scales[panel], total);
      }
    }
    return totals;
  }

private:
  /// `sums` are row by row, and empty for the first word.
  Values addWord(const Index &word, Values sums) const {
    int64_t words = wordsPerGroup(arithmetic_.packing), steps = arithmetic_.stepsPerWord();
    for (int64_t step = 0; step < steps; ++step) {
      Values weights;
      size_t next = 0;
      for (int64_t row = 0; row < rows_; ++row) {
        Expr activations =
            tile_.activations.operand(first_ + row, (group_ * words + word) * steps + step);
        for (int64_t panel = 0; panel < vectors_; ++panel, ++next) {
          if (row == 0)
            weights.push_back(tile_.panels[panel]->operand(block_, part_ * words + word, step));
          if (next == sums.size())
            sums.push_back(arithmetic_.add(tile_.emitter, {}, weights[panel], activations));
          else
            sums[next] = arithmetic_.add(tile_.emitter, sums[next], weights[panel], activations);
        }
      }
    }
    return sums;
  }

  /// For each panel: the sum over the group of activation * (code - zero point), in one row.
  Values unscaledProducts(int64_t row, ArrayRef<Expr> sums) const {
    Expr correction = tile_.activations.correction(first_ + row, group_);
    Values products;
    for (auto [sum, panel] : llvm::zip(sums, tile_.panels)) {
      Expr shift = arithmetic_.packing.zeroType ? correction * panel->zeros(block_) : correction;
      Expr total = arithmetic_.total(sum);
      products.push_back(
          arithmetic_.isFloat()
              ? total + shift
              : multiplyAdd(total, tile_.activations.scale(first_ + row, group_), shift));
    }
    return products;
  }

  const BlockTile &tile_;
  const BlockArithmetic &arithmetic_;
  Index first_, block_, part_, group_;
  int64_t rows_, vectors_;
};

} // namespace

Expr PackedPanel::operand(const Index &block, const Index &word, int64_t step) const {
  const BlockPacking &packing = arithmetic_.packing;
  Expr words = records_.load({block, word * packing.width}, {1, packing.width, packing.width});
  return arithmetic_.operand(words, step);
}

Expr PackedPanel::scales(const Index &block) const {
  return parameters(block, arithmetic_.packing.scalesAt(), arithmetic_.packing.scaleType);
}

Expr PackedPanel::zeros(const Index &block) const {
  const BlockPacking &packing = arithmetic_.packing;
  return parameters(block, packing.zerosAt(), packing.zeroType) - arithmetic_.codeOffset;
}

Expr PackedPanel::parameters(const Index &block, int64_t start, Type type) const {
  OpBuilder &builder = emitter_->builder;
  int64_t count = arithmetic_.packing.wordsOf(type);
  Expr words = records_.load({block, start}, {1, count, count});
  if (type.isF32())
    return words.to<arith::BitcastOp>(type);
  Expr fields = fieldsOf(*emitter_, words, type.getIntOrFloatBitWidth());
  if (type.isInteger())
    return widenInteger(fields, /*isUnsigned=*/true).to<arith::SIToFPOp>(builder.getF32Type());
  bool hasInstruction = emitter_->target.convertsHalves && emitter_->target.device == Device::Cpu;
  return type.isF16() && hasInstruction ? widen(fields, {Storage::Float16})
                                        : widenHalf(fields, type);
}

void PackedPanel::prefetch(const Index &group, int64_t lines) const {
  const BlockPacking &packing = arithmetic_.packing;
  int64_t words = ceilDiv(packing.recordWords(), groupsPerBlock(packing));
  for (int64_t word = 0; word < words; word += wordsPerLine)
    records_.prefetch({0, 0}, group * words + (word + lines * wordsPerLine));
}

std::vector<StagedPanel> StagedPanel::allocate(Kernel &kernel, const BlockArithmetic &arithmetic,
                                               int64_t count) {
  const BlockPacking &packing = arithmetic.packing;
  Extent blocks = kernel.arguments[1].extent(1);
  Buffer operands = kernel.scratch(Layout::plain({blocks, packing.block / packing.codesPerWord(),
                                                  arithmetic.stepsPerWord(), count, packing.width}),
                                   arithmetic.operandType(kernel.builder));
  Buffer parameters = kernel.scratch({blocks, packing.zeroType ? 2 : 1, count, packing.width});
  std::vector<StagedPanel> panels;
  for (int64_t i = 0; i < count; ++i)
    panels.push_back({kernel, arithmetic, operands.fixed(3, i), parameters.fixed(2, i)});
  return panels;
}

Lanes StagedPanel::lanesAlong(int64_t dimension) const {
  return {dimension, arithmetic_.packing.width, arithmetic_.packing.width};
}

void StagedPanel::fill(const PackedPanel &source, const Index &block) const {
  emitter_->loop(groupsPerBlock(arithmetic_.packing), [&](const Index &part) {
    int64_t words = wordsPerGroup(arithmetic_.packing);
    for (int64_t inGroup = 0; inGroup < words; ++inGroup) {
      Index word = part * words + inGroup;
      for (int64_t step = 0; step < arithmetic_.stepsPerWord(); ++step)
        operands_.store(source.operand(block, word, step), {block, word, step, 0}, lanesAlong(3));
    }
  });
  parameters_.store(source.scales(block), {block, 0, 0}, lanesAlong(2));
  if (arithmetic_.packing.zeroType)
    parameters_.store(source.zeros(block), {block, 1, 0}, lanesAlong(2));
}

Expr StagedPanel::operand(const Index &block, const Index &word, int64_t step) const {
  return operands_.load({block, word, step, 0}, lanesAlong(3));
}

Expr StagedPanel::scales(const Index &block) const {
  return parameters_.load({block, 0, 0}, lanesAlong(2));
}

Expr StagedPanel::zeros(const Index &block) const {
  return parameters_.load({block, 1, 0}, lanesAlong(2));
}

void BlockTile::emit(const Index &first, int64_t rows,
                     function_ref<void(const Index &)> prefetch) const {
  auto addBlock = [&](const Index &block, const Values &before) {
    int64_t parts = groupsPerBlock(arithmetic.packing);
    return emitter.loop(parts, before, [&](const Index &part, const Values &totals) {
      prefetch(block * parts + part);
      return GroupProduct(*this, first, rows, block, part).addTo(totals);
    });
  };
  Values totals = emitter.loop(blocks, Values(rows * panels.size(), emitter.floats(0)), addBlock);
  int64_t lanes = arithmetic.packing.width, count = std::ssize(panels);
  for (int64_t i = 0; i < rows * count; ++i)
    results[i % count].store(totals[i], {i / count, 0}, {1, lanes, lanes});
}

} // namespace tenon
