// Convolution by Winograd's minimal filtering, which for 3x3 filters needs as little as 1/4 of the
// multiplications. The output is cut into patches. Each patch's input is transformed, and each
// position of the transformed patch is then a GEMM of [patches, input channels] by the transformed
// filters. ir/weights/WinogradAxis.h has the transforms, for any length of filter and any stride.
#pragma once

#include "ir/weights/WinogradAxis.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/emit/MicroKernel.h"

namespace tenon::winograd {

template <typename T>
struct Knobs {
  T tile;         ///< the side of a patch of the output: 2 to 4; in one dimension, 4 to 7
  T rows;         ///< patches in the register tile
  T vectors;      ///< of output channels in the register tile, and so in a panel
  T unroll;       ///< input channels in the hot loop's body
  T band;         ///< rows of patches in a task; if patches are numbered, row tiles
  T columns;      ///< of patches in a strip, the part of a band that is computed at once; 0 is all
  T columnBlocks; ///< how many blocks the panels are dealt into; with open sizes, the fewest
  T prefetch;     ///< 1 fetches the next position's weights while these are in use
  T channelBlock; ///< the result's channels lie in blocks of this many; 0 is one block

  void forEach(auto &&knob) {
    knob("tile", tile);
    knob("rows", rows);
    knob("vectors", vectors);
    knob("unroll", unroll);
    knob("band", band);
    knob("columns", columns, Optional{});
    knob("column_blocks", columnBlocks);
    knob("prefetch", prefetch);
    knob("channel_block", channelBlock);
  }
};

/// The outputs that a patch computes along each axis.
struct PatchSize {
  int64_t height, width;
};

/// Whether the patches of a convolution are numbered and cut into bands as OpenBands.h describes.
/// Otherwise a band is whole rows of one image.
bool numbersPatches(Operation *conv);

struct Plan {
  Plan(Operation *conv, const Target &target, const Knobs<int64_t> &knobs);

  /// Sets the fields that follow from the shape of the result.
  void resize(ArrayRef<Extent> result);

  /// Of a transformed patch, and the matrices of filters that those are multiplied by.
  int64_t positions() const { return vertical.positions() * horizontal.positions(); }
  int64_t filters() const { return vertical.filters() * horizontal.filters(); }

  Extent patchesDown() const { return ceilDiv(height, vertical.tile); }
  Extent allPatches() const { return images * patchesDown() * patchesAcross; }
  PatchSize wholePatch() const { return {vertical.tile, horizontal.tile}; }

  /// What the patches of the last row and of the last column compute. Where an image has few
  /// patches, those are trimmed to the outputs that exist, and so leave out some positions.
  PatchSize lastPatch() const;

  /// K is made of runs, each of which is adjacent in the input: the channels of as many pixels as
  /// the filter has phases.
  int64_t runs() const { return vertical.groups() * horizontal.parts; }
  int64_t run() const { return horizontal.phases * inChannels; }

  /// The values of K that one multiply-add takes, and how many of those there are.
  int64_t depth() const { return isInteger() ? formatOf(multiplyAdd.dot).depth : 1; }
  int64_t steps() const { return ceilDiv(runs() * run(), depth()); }
  /// If so, the operands are bytes, and integer/WinogradFilters.h applies.
  bool isInteger() const { return multiplyAdd.dot != Dot::None; }

  int64_t weightBytes() const;

  /// The input channels whose filters an online plan transforms at a time.
  int64_t channelsInBlock() const;

  /// The multiply-adds for each filter that an online plan saves by convolving directly, if any.
  Extent directSaving() const;

  MultiplyAdd multiplyAdd;
  Knobs<int64_t> knobs;
  WinogradAxis vertical, horizontal;
  bool isNumbered;       ///< as `numbersPatches` says
  bool isOnline = false; ///< the kernel transforms its float filters itself
  int64_t dilation;
  Extent images, height, width; ///< of the output
  int64_t inChannels, outChannels;
  Extent patchesAcross;
  int64_t panelWidth;
  Chunks bands, strips; ///< of rows and of columns of patches, unless those are numbered
  Chunks panels;        ///< of output channels
  int64_t columnBlocks;
  int64_t patches; ///< the most that are computed at once
};

/// The tasks of a plan whose patches are numbered, when `threads` share them.
struct OpenBlocks {
  OpenBlocks(const Plan &plan, const Target &target, Extent threads);

  Extent bands, columnBlocks;
};

MultiplyAdd multiplyAddOf(Operation *conv, const Target &target);

/// Whether the data and the sums of the patches that are computed at once do.
bool staysInL1(const Plan &plan, const Target &target);
Estimate estimateOf(Workload workload, const Plan &plan);

void generateFixed(Kernel &kernel, const Plan &plan);
void generateOpen(Kernel &kernel, const Plan &plan);
void generateLine(Kernel &kernel, const Plan &plan);

} // namespace tenon::winograd

namespace tenon {

/// In one dimension; and for open sizes, with filters that are transformed online.
const CpuAlgorithm &winogradLine();
const CpuAlgorithm &winogradOnline();

} // namespace tenon
