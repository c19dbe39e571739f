// The three steps of a Winograd convolution, which its loop nests share.
#pragma once

#include "schedules/cpu/conv/Winograd.h"

namespace tenon::winograd {

struct Patch {
  /// An untrimmed one, which has the same `number` at all positions.
  static Patch whole(const Plan &plan, const Index &number) {
    return {plan.wholePatch(), Point(plan.horizontal.positions(), number)};
  }

  PatchSize size;
  Point numbers; ///< its row of the GEMM, at the positions of each column
};

/// One position of a transformed patch.
struct Position {
  Index y, x;
  Index number; ///< among the positions
  Index filter; ///< the number of the matrix of filters that it is multiplied by
};

/// The row tiles of a position's GEMM that one task has.
struct RowTiles {
  Chunks all;
  Range own;
  Extent count; ///< about how many those are
};

/// Open sizes have a tile of each height, so the low ones keep their code short.
int64_t unrollFor(const Plan &plan, const Chunk &rows);

/// [positions, patches, K] and [positions, patches, a panel's columns].
Buffer scratchForData(Kernel &kernel, const Plan &plan);
Buffer scratchForSums(Kernel &kernel, const Plan &plan);

/// data = B' d B. `padded` is [rows, columns, channels] from the patch's corner on. It is read in
/// whole vectors, so up to one past the last pixel.
void transformInput(const Kernel &kernel, const Plan &plan, const Buffer &padded,
                    const Buffer &data, const Patch &patch);

void forEachPosition(const Kernel &kernel, const Plan &plan,
                     function_ref<void(const Position &)> body);

/// sums = data * weights, for packed filters of floats.
void multiplyPosition(const Kernel &kernel, const Plan &plan, const Buffer &data,
                      const Buffer &sums, const Chunk &panel, const Position &position,
                      const RowTiles &tiles);

/// A' sums A, for the first vector of a patch's `sums`. Hands each row of it to `take`.
void transformResult(const Kernel &kernel, const Plan &plan, const Buffer &sums, const Patch &patch,
                     function_ref<void(int64_t y, const Values &row)> take);

/// One task of a plan whose patches are numbered: a band of them, and a block of panels.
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
