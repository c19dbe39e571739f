// The three steps of a Winograd convolution, which the loop nests for fixed and open sizes share.
// B and A are the matrices that transform the data and the sums, as in Lavin and Gray's paper.
#pragma once

#include "schedules/cpu/conv/Winograd.h"

namespace tenon::winograd {

/// Transforms a square along its columns and then its rows, and hands each row to `take`.
void transformSquare(int64_t size, function_ref<Expr(int64_t y, int64_t x)> at,
                     function_ref<Values(const Values &)> transform,
                     function_ref<void(int64_t y, const Values &row)> take);

/// Open sizes have a tile of each height, so the low ones keep their code short.
int64_t unrollFor(const Plan &plan, const Chunk &rows);

/// Scratch of [positions, patches, columns], for the data or the sums of one band.
Buffer transformedScratch(Kernel &kernel, const Plan &plan, int64_t columns, Type element);

/// data = B' d B, for the patch whose corner is at `top` and `left` of `padded`, which is [rows,
/// columns, channels].
void transformInput(const Kernel &kernel, const Plan &plan, const Buffer &padded, const Index &top,
                    const Index &left, const Buffer &data, const Index &patch);

/// sums = data * weights at each position, for those of the `rowTiles` whose numbers are in `some`.
/// Those are about `tiles` in number.
void multiplyPanel(Kernel &kernel, const Plan &plan, const Buffer &data, const Buffer &sums,
                   const Chunk &panel, const Chunks &rowTiles, const Range &some, Extent tiles);

/// A' sums A, for the vector of one patch from `column` on. Hands each row of it to `take`.
void transformResult(const Kernel &kernel, const Plan &plan, const Buffer &sums, const Index &patch,
                     const Index &column, function_ref<void(int64_t y, const Values &row)> take);

/// One task of a plan with open sizes: a band of patches, and a block of panels.
class OpenTask {
public:
  /// Declares the kernel's tasks.
  OpenTask(Kernel &kernel, const Plan &plan);

  /// Runs `byPatches`, unless the plan is online and the direct algorithm suits the size at hand.
  void convolve(function_ref<void()> byPatches) const;

  /// Fills `sums` from `data` for each panel in turn, and has `finish` take them.
  void forEachPanel(function_ref<void(const Chunk &panel)> finish) const;

  Range patches = 0;
  Buffer data, sums; ///< indexed by the numbers of the patches

private:
  void multiplyOnline(const Chunk &panel) const;

  Kernel &kernel_;
  const Plan &plan_;
  Chunks rowTiles_;
  Range band_ = 0, panels_ = 0;
  OpenBlocks blocks_;
  Point place_; ///< the block of panels, and the band
};

} // namespace tenon::winograd
