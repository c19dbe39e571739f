// The register tile that matmul, convolution, attention and the sparse kernels all accumulate in.
#pragma once

#include "schedules/emit/Buffer.h"

namespace tenon {

/// `rows` by `vectors` native float32 vectors.
struct RegisterTile {
  static RegisterTile zeros(const Emitter &emitter, int64_t rows, int64_t vectors);

  Expr at(int64_t row, int64_t vector) const { return sums[row * vectors + vector]; }

  /// Adds the outer product of a scalar for each row and a vector for each column.
  void accumulate(const Emitter &emitter, function_ref<Expr(int64_t)> scalar,
                  function_ref<Expr(int64_t)> vector);

  /// Stores all its lanes in a matrix whose rows are adjacent in memory.
  void store(const Buffer &matrix, const Index &row, const Index &column) const;

  int64_t rows, vectors;
  Values sums;
};

/// Several tiles that take turns, so that a small one does not wait on its own additions.
struct Partials {
  int64_t rows, vectors, count;

  Values zeros(const Emitter &emitter) const;
  /// `RegisterTile::accumulate` on tile number `turn`, modulo the count.
  Values accumulate(const Emitter &emitter, Values sums, int64_t turn,
                    function_ref<Expr(int64_t)> scalar, function_ref<Expr(int64_t)> vector) const;
  RegisterTile total(const Values &sums) const;
};

// Everything from here on, `zeros`, `accumulate` and `Partials` are giving way to MicroKernel.h and
// KLoop.h.
struct TileOptions {
  int64_t unroll = 4;
};

/// Some rows of `left` [M, K] by the first `columns` of `right` [K, N].
///
///   for k:  for row:  for vector:  sums[row][vector] += left[row, k] * right[k, vector]
RegisterTile multiply(const Emitter &emitter, const Buffer &left, const Chunk &rows,
                      const Buffer &right, Extent columns, const TileOptions &options);

/// To start a tile, and to mispredict the end of its loop.
inline constexpr double tileOverhead = 20;

/// The vector registers that a tile needs.
int64_t registersFor(const Target &target, int64_t rows, int64_t vectors, int64_t partials = 1);

/// The cycles of one `accumulate`, with `extraLoads` more than its operands.
double cyclesPerStep(const Target &target, int64_t rows, int64_t vectors, int64_t partials = 1,
                     double extraLoads = 0);

/// How many partial tiles hide the latency of an addition, and fit.
int64_t partialsFor(const Target &target, int64_t rows, int64_t vectors);

} // namespace tenon
