// 3x3 convolution by Winograd's F(2, 3) or F(4, 3), which need 4/9 and 1/4 of the multiplications.
// The output is cut into square patches. Each patch's input is transformed, and each position of
// the transformed patch is then a GEMM of [patches, input channels] by the transformed filters.
//
// In one dimension the filter may have any length, as ir/weights/TapGroups.h describes.
#pragma once

#include "ir/weights/TapGroups.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/emit/MicroKernel.h"

namespace tenon::winograd {

template <typename T>
struct Knobs {
  T tile;         ///< the side of a patch of the output: 2 or 4; in one dimension, 4 to 7
  T rows;         ///< patches in the register tile
  T vectors;      ///< of output channels in the register tile, and so in a panel
  T unroll;       ///< input channels in the hot loop's body
  T band;         ///< rows of patches in a task; with open sizes, row tiles
  T columnBlocks; ///< how many blocks the panels are dealt into; with open sizes, the fewest
  T prefetch;     ///< 1 fetches the next position's weights while these are in use
  T channelBlock; ///< the result's channels lie in blocks of this many; 0 is one block

  void forEach(auto &&knob) {
    knob("tile", tile);
    knob("rows", rows);
    knob("vectors", vectors);
    knob("unroll", unroll);
    knob("band", band);
    knob("column_blocks", columnBlocks);
    knob("prefetch", prefetch);
    knob("channel_block", channelBlock);
  }
};

struct Plan {
  Plan(Operation *conv, const Target &target, const Knobs<int64_t> &knobs);

  /// The side of a transformed patch, and its area.
  int64_t side() const { return isLine ? TapGroups::points : knobs.tile + 2; }
  int64_t positions() const { return isLine ? side() : side() * side(); }

  Extent allPatches() const { return images * ceilDiv(height, knobs.tile) * patchesAcross; }
  int64_t weightBytes() const;

  /// The input channels whose filters an online plan transforms at a time.
  int64_t channelsInBlock() const;

  /// The multiply-adds for each filter that an online plan saves by convolving directly, if any.
  Extent directSaving() const;

  /// Sets the fields that follow from the shape of the result.
  void resize(ArrayRef<Extent> result);

  /// The input channels that one multiply-add takes, and how many of those there are.
  int64_t depth() const { return isInteger() ? formatOf(multiplyAdd.dot).depth : 1; }
  int64_t steps() const { return ceilDiv(inChannels, depth()); }
  /// If so, the operands are bytes, and integer/WinogradFilters.h applies.
  bool isInteger() const { return multiplyAdd.dot != Dot::None; }

  MultiplyAdd multiplyAdd;

  Knobs<int64_t> knobs;
  bool isOpen;
  bool isLine;           ///< in one dimension: the height is 1, and each group of taps has its own
                         ///< `inChannels`
  bool isOnline = false; ///< the kernel transforms its float filters itself
  int64_t dilation;
  Extent images, height, width; ///< of the output
  int64_t inChannels, outChannels;
  Extent patchesAcross;
  int64_t panelWidth;
  Chunks bands;  ///< of rows of patches, for fixed sizes
  Chunks panels; ///< of output channels
  int64_t columnBlocks;
  int64_t patches; ///< in the largest band
};

/// The tasks of a plan with open sizes, when `threads` share them.
struct OpenBlocks {
  OpenBlocks(const Plan &plan, const Target &target, Extent threads);

  Extent bands, columnBlocks;
};

void generateFixed(Kernel &kernel, const Plan &plan);
void generateOpen(Kernel &kernel, const Plan &plan);
void generateLine(Kernel &kernel, const Plan &plan);

} // namespace tenon::winograd

namespace tenon {

/// These two are for open sizes: in one dimension, and with filters that are transformed online.
const CpuAlgorithm &winogradLine();
const CpuAlgorithm &winogradOnline();

} // namespace tenon
