// 3x3 convolution by Winograd's F(2, 3) or F(4, 3), which need 4/9 and 1/4 of the multiplications.
// The output is cut into square patches. Each patch's input is transformed, and each position of
// the transformed patch is then a GEMM of [patches, input channels] by the transformed filters.
#pragma once

#include "schedules/cpu/Algorithms.h"

namespace tenon::winograd {

template <typename T>
struct Knobs {
  T tile;         ///< the side of a patch of the output: 2 or 4
  T rows;         ///< patches in the register tile
  T vectors;      ///< of output channels in the register tile, and so in a panel
  T unroll;       ///< input channels in the hot loop's body
  T band;         ///< rows of patches in a task
  T columnBlocks; ///< how many blocks the panels are dealt into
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
  int64_t side() const { return knobs.tile + 2; }
  int64_t positions() const { return side() * side(); }

  Knobs<int64_t> knobs;
  Extent images, height, width; ///< of the output
  int64_t inChannels, outChannels;
  int64_t patchesAcross;
  int64_t panelWidth;
  Chunks bands;  ///< of rows of patches
  Chunks panels; ///< of output channels
  int64_t columnBlocks;
  int64_t patches; ///< in the largest band
};

void generate(Kernel &kernel, const Plan &plan);

} // namespace tenon::winograd
