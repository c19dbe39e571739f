// The loop over the register tiles of one panel of a product, and their epilogues.
//
// An open number of rows needs a tile of each height. To keep the code small, only the tallest has
// the epilogue inline. The others go through scratch, and share one loop that finishes them.
#pragma once

#include "schedules/emit/Kernel.h"

namespace tenon {

/// Some columns of a product. Their count is known at compile time unless their dimension is open.
struct Panel {
  Index number, start, size;
};

/// Goes through those of `panels`, which are `Chunks::fixed`, whose numbers are in `range`.
void forEachPanel(const Emitter &emitter, const Chunks &panels, const Range &range,
                  function_ref<void(const Panel &)> body);

/// The same for `columns` in panels of a `width` that may be open too.
void forEachPanel(const Emitter &emitter, Extent columns, Extent width, const Range &range,
                  function_ref<void(const Panel &)> body);

struct TileLoop {
  /// The height of the lowest of `rowTiles` whenever there are at least `count`.
  static int64_t lowestOf(const Chunks &rowTiles, int64_t count);

  /// Finishes and stores what `multiply` gives for each row tile in `range`.
  void emit(const Range &range, function_ref<RegisterTile(const Chunk &rows)> multiply) const;

  Kernel &kernel;
  Chunks rowTiles; ///< these are `Chunks::even`
  Panel panel;
  Epilogue epilogue;
  Type accumulator;
  int64_t lowest = 1; ///< no tile in the range has fewer rows
};

} // namespace tenon
