// Tile-and-fuse where the number of tiles is open: a tile is the body of a `tenon.loop`.
#pragma once

#include "passes/tiling/TileAndFuse.h"

namespace tenon {

/// A symbol that the module around `op` does not use yet, to count a loop's trips.
Extent newCounter(Operation *op);

/// As `tileAndFuse`. Each live-out has one slice, in terms of `counter`, and those of all the
/// `trips` follow one another and cover it.
void tileAndFuseInLoop(ArrayRef<Operation *> group, ArrayRef<LiveOut> liveOuts, Extent counter,
                       Extent trips);

} // namespace tenon
