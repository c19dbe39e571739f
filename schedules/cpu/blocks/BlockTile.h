// One register tile of a block matmul: some rows by one vector of each of some panels.
//
//   for group of K:
//     for word of the group, step of the word:
//       sums[row][panel] += weights[panel] * activations[row]
//     totals[row][panel] += (sums * the activations' scale + correction) * the weights' scale
//
// The totals are touched once a group, so they need not fit in registers.
#pragma once

#include "schedules/cpu/blocks/Activations.h"

namespace tenon {

/// The words of a packed weight in one cache line.
inline constexpr int64_t wordsPerLine = 16;

/// The weights of one vector of columns.
class BlockPanel {
public:
  virtual ~BlockPanel() = default;

  /// The operand of one step of one of the words of a block.
  virtual Expr operand(const Index &block, const Index &word, int64_t step) const = 0;
  virtual Expr scales(const Index &block) const = 0;

  /// Only if the packing has zero points.
  virtual Expr zeros(const Index &block) const = 0;
};

/// Unpacks the weights as they are read.
class PackedPanel : public BlockPanel {
public:
  /// `records` is [blocks, words of a record].
  PackedPanel(const Emitter &emitter, const BlockArithmetic &arithmetic, Buffer records)
      : emitter_(&emitter), arithmetic_(arithmetic), records_(std::move(records)) {}

  Expr operand(const Index &block, const Index &word, int64_t step) const override;
  Expr scales(const Index &block) const override;
  Expr zeros(const Index &block) const override;

  /// Prefetches as much memory as one group takes, starting `lines` cache lines after `group`.
  void prefetch(const Index &group, int64_t lines) const;

private:
  Expr parameters(const Index &block, int64_t start, Type type) const;

  const Emitter *emitter_;
  BlockArithmetic arithmetic_;
  Buffer records_;
};

/// Holds the weights unpacked in scratch, for many rows to use.
class StagedPanel : public BlockPanel {
public:
  /// Room for `count` panels, whose vectors lie side by side.
  static std::vector<StagedPanel> allocate(Kernel &kernel, const BlockArithmetic &arithmetic,
                                           int64_t count);

  void fill(const PackedPanel &source, const Index &block) const;

  Expr operand(const Index &block, const Index &word, int64_t step) const override;
  Expr scales(const Index &block) const override;
  Expr zeros(const Index &block) const override;

private:
  StagedPanel(const Emitter &emitter, const BlockArithmetic &arithmetic, Buffer operands,
              Buffer parameters)
      : emitter_(&emitter), arithmetic_(arithmetic), operands_(std::move(operands)),
        parameters_(std::move(parameters)) {}

  Lanes lanesAlong(int64_t dimension) const;

  const Emitter *emitter_;
  BlockArithmetic arithmetic_;
  Buffer operands_;   ///< [blocks, words of a block, steps of a word, lanes]
  Buffer parameters_; ///< [blocks, scales and zero points, lanes]
};

struct BlockTile {
  void add(const BlockPanel &panel, Buffer result) {
    panels.push_back(&panel);
    results.push_back(std::move(result));
  }

  /// Computes `rows` rows from `first` on. `prefetch` is called at the start of each group.
  void emit(const Index &first, int64_t rows, function_ref<void(const Index &)> prefetch) const;

  const Emitter &emitter;
  const BlockArithmetic &arithmetic;
  const Activations &activations;
  int64_t blocks;
  SmallVector<const BlockPanel *> panels;
  SmallVector<Buffer, 4> results; ///< for each panel: [rows, lanes]
};

} // namespace tenon
