// Computes the register tiles of a `tenon.compute`:
//
//   accumulators = the combiner's identity
//   for each reduction axis, the innermost ones unrolled:
//     for each row, column and vector:  load what is not loaded yet, and combine the term
//   run the epilogue, and store
#pragma once

#include "schedules/emit/Kernel.h"
#include "schedules/nest/Tiling.h"

namespace tenon {

/// A box of the axes. Along those of the result its sizes are known at compile time, but for a last
/// vector that is masked.
struct Box {
  /// One position along each axis of the result, and the whole of each reduction axis.
  static Box of(const Computation &computation);

  Point start, size;
};

/// Goes through the tiles whose numbers along each of `axes` are in its one of `ranges`. `body`
/// gets `box`, narrowed to the tile.
void forEachTile(const Emitter &emitter, const Tiling &tiling, ArrayRef<int64_t> axes,
                 ArrayRef<Range> ranges, Box box, function_ref<void(const Box &)> body);

/// The value of `index` at `point`.
Index indexAt(const AffineIndex &index, const Point &point);

/// How terms are combined.
struct TermArithmetic {
  /// No term is NaN, so a minimum or a maximum is one instruction.
  bool assumesNumbers = false;
  /// If set, one addition of each term is a multiply-add with this 1, which LLVM cannot see
  /// through. That spreads the work over both kinds of unit.
  std::optional<Expr> one = std::nullopt;
};

/// Results of a tile: a vector for each row along `axis`.
struct TileRows {
  Values values;
  Point corner;
  int64_t axis;
  Lanes lanes;
};

/// Runs the kernel's epilogue on `rows`, and stores them in its result.
void finishRows(const Kernel &kernel, const TileRows &rows);

/// Computes one tile, and gives its rows to `store`, or else finishes them. `inputs` hold the
/// tensors of the accesses, or copies of them.
void emitTile(const Kernel &kernel, const Tiling &tiling, ArrayRef<Buffer> inputs, const Box &tile,
              TermArithmetic arithmetic = {}, function_ref<void(const TileRows &)> store = nullptr);

} // namespace tenon
