#include "schedules/cpu/blocks/BlockTile.h"

#include "ir/builders/Conversions.h"
#include "ir/support/Invariant.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/emit/Widening.h"

namespace arith = mlir::arith;

namespace tenon {
namespace {

constexpr int64_t cacheLineBytes = 64, wordBytes = 4;

int64_t groupsPerBlock(const BlockPacking &packing) { return packing.block / packing.group(); }

/// The code for one group of K of a tile.
class GroupProduct {
public:
  GroupProduct(const BlockTile &tile, const Index &first, int64_t rows, const Index &block,
               const Index &part)
      : tile_(tile), arithmetic_(tile.arithmetic), first_(first), block_(block), part_(part),
        group_(block * groupsPerBlock(arithmetic_.packing) + part), rows_(rows),
        panels_(std::ssize(tile.panels)), sums_(rows * panels_) {}

  void emit() {
    for (int64_t step = 0; step < arithmetic_.stepsPerGroup(); ++step)
      addStep(step);
    for (int64_t row = 0; row < rows_; ++row)
      addToTotals(row);
  }

private:
  void addStep(int64_t step) {
    Index number = group_ * arithmetic_.stepsPerGroup() + step;
    Values weights;
    for (int64_t row = 0; row < rows_; ++row) {
      Expr activations = tile_.activations.operand(first_ + row, number);
      for (int64_t panel = 0; panel < panels_; ++panel) {
        if (row == 0)
          weights.push_back(tile_.panels[panel]->operand(block_, part_, step));
        std::optional<Expr> &sum = sums_[row * panels_ + panel];
        sum = arithmetic_.add(tile_.emitter, sum, weights[panel], activations);
      }
    }
  }

  void addToTotals(int64_t row) {
    const Activations &activations = tile_.activations;
    Lanes lanes{1, arithmetic_.packing.width, arithmetic_.packing.width};
    Expr correction = activations.correction(first_ + row, group_);
    std::optional<Expr> scale;
    if (!arithmetic_.isFloat())
      scale = activations.scale(first_ + row, group_);
    for (int64_t panel = 0; panel < panels_; ++panel) {
      if (row == 0)
        scales_.push_back(tile_.panels[panel]->scales(block_));
      Expr sum = arithmetic_.total(unwrap(sums_[row * panels_ + panel]));
      Expr shift = arithmetic_.packing.zeroType ? correction * tile_.panels[panel]->zeros(block_)
                                                : correction;
      sum = scale ? multiplyAdd(sum, *scale, shift) : sum + shift;
      const Buffer &totals = tile_.totals[panel];
      totals.store(multiplyAdd(sum, scales_[panel], totals.load({row, 0}, lanes)), {row, 0}, lanes);
    }
  }

  const BlockTile &tile_;
  const BlockArithmetic &arithmetic_;
  Index first_, block_, part_, group_;
  int64_t rows_, panels_;
  SmallVector<std::optional<Expr>, 16> sums_;
  Values scales_;
};

} // namespace

Expr PackedPanel::operand(const Index &block, const Index &part, int64_t step) const {
  const BlockPacking &packing = arithmetic_.packing;
  Index word =
      part * (packing.group() / packing.codesPerWord()) + step / arithmetic_.stepsPerWord();
  Expr words = records_.load({block, word * packing.width}, {1, packing.width, packing.width});
  return arithmetic_.operand(words, step % arithmetic_.stepsPerWord());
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
  if (count == 1)
    words = words.with(mlir::vector::BroadcastOp::create(
        builder, emitter_->location, mlir::VectorType::get({1}, words.type()), words));
  Expr stored = reinterpret(words, builder.getIntegerType(type.getIntOrFloatBitWidth()));
  if (type.isInteger())
    return widenInteger(stored, /*isUnsigned=*/true).to<arith::SIToFPOp>(builder.getF32Type());
  return type.isF16() && emitter_->target.convertsHalves ? widen(stored, {Storage::Float16})
                                                         : widenHalf(stored, type);
}

void PackedPanel::prefetch(const Index &block, int64_t bytes) const {
  int64_t words = arithmetic_.packing.recordWords();
  for (int64_t word = 0; word < words; word += cacheLineBytes / wordBytes)
    records_.prefetch({block, word}, bytes / wordBytes);
}

std::vector<StagedPanel> StagedPanel::allocate(Kernel &kernel, const BlockArithmetic &arithmetic,
                                               int64_t count) {
  const BlockPacking &packing = arithmetic.packing;
  Extent blocks = kernel.arguments[1].extent(1);
  Buffer operands =
      kernel.scratch(Layout::plain({blocks, groupsPerBlock(packing), arithmetic.stepsPerGroup(),
                                    count, packing.width}),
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
    for (int64_t step = 0; step < arithmetic_.stepsPerGroup(); ++step)
      operands_.store(source.operand(block, part, step), {block, part, step, 0}, lanesAlong(3));
  });
  parameters_.store(source.scales(block), {block, 0, 0}, lanesAlong(2));
  if (arithmetic_.packing.zeroType)
    parameters_.store(source.zeros(block), {block, 1, 0}, lanesAlong(2));
}

Expr StagedPanel::operand(const Index &block, const Index &part, int64_t step) const {
  return operands_.load({block, part, step, 0}, lanesAlong(3));
}

Expr StagedPanel::scales(const Index &block) const {
  return parameters_.load({block, 0, 0}, lanesAlong(2));
}

Expr StagedPanel::zeros(const Index &block) const {
  return parameters_.load({block, 1, 0}, lanesAlong(2));
}

void BlockTile::emit(const Index &first, int64_t rows,
                     function_ref<void(const Index &)> prefetch) const {
  int64_t lanes = arithmetic.packing.width;
  for (const Buffer &each : totals)
    for (int64_t row = 0; row < rows; ++row)
      each.store(emitter.floats(0), {row, 0}, {1, lanes, lanes});
  emitter.loop(blocks, [&](const Index &block) {
    prefetch(block);
    emitter.loop(groupsPerBlock(arithmetic.packing),
                 [&](const Index &part) { GroupProduct(*this, first, rows, block, part).emit(); });
  });
}

} // namespace tenon
