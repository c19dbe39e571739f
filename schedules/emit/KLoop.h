// The loop over K that makes one register tile of a dense matrix product.
//
//   for block of K:                     (only if K is long)
//     for round of `unroll` steps:
//       prefetch
//       for k of this round:  the micro-kernel's step
//     total += the block's accumulators
#pragma once

#include "schedules/emit/MicroKernel.h"

namespace tenon {

/// The rounding error of a running sum grows with its length, so a longer one is summed in blocks.
/// With this many terms to a block, the error stays within four times that of ONNX Runtime.
inline constexpr int64_t longestGemmSum = 384;

struct KLoopOptions {
  using Convert = function_ref<Expr(Expr stored, const Point &point, Lanes lanes)>;
  using Prefetch = function_ref<void(const Index &firstK, int64_t steps)>;

  int64_t unroll = 4;
  int64_t partials = 1;
  /// How many stretches of K to go through side by side. A core gets more bandwidth from
  /// several streams than from one.
  int64_t streams = 1;
  int64_t longestSum = longestGemmSum;
  Convert convert = nullptr;   ///< makes an operand of each vector that B stores
  Prefetch prefetch = nullptr; ///< called at the start of each round

  /// If set, a step is this dot product. B is then [steps, N * depth], as a `DotPacking` has it,
  /// and the K of A is made of runs that are adjacent in memory, each of which starts a new step.
  std::optional<MultiplyAdd> dot;
  Extent run = 1;
  /// If set, the words of step `k` are not the next ones, but lie at these offsets in its run.
  function_ref<Index(const Index &k, int64_t word)> offsetOfWord = nullptr;
  /// If set, the tile's words are read from this copy: [steps, groups of rows, their words].
  std::optional<Buffer> copyOfWords;
};

/// Some rows of `a` [M, K] by the first `columns` of `b` [K, N], in the type of `a`. K may
/// be open.
RegisterTile multiplyTile(const Emitter &emitter, const Buffer &a, const Chunk &rows,
                          const Buffer &b, int64_t columns, const KLoopOptions &options);

/// A `KLoopOptions::prefetch` for register tile number `tile` of `tiles`, which between them fetch
/// all of `next`: a plain [K, N] matrix, which may lie past the end of its tensor.
void prefetchShare(const Buffer &next, const Index &tile, int64_t tiles, const Index &k,
                   int64_t steps);
/// The same for a number of tiles that may be open.
void prefetchShare(const Emitter &emitter, const Buffer &next, const Index &tile, Extent tiles,
                   const Index &k, int64_t steps);

} // namespace tenon
