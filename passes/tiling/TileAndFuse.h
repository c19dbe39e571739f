// Tile-and-fuse on the graph: a group of ops is computed for one tile of its results at a time, so
// that what passes between its kernels stays in cache. The loop over tiles is unrolled, and tiles
// of the same shape share their kernels' code.
#pragma once

#include "ir/Ops.h"
#include "ir/target/Target.h"

namespace tenon {

/// A tile of a tensor: the positions [begin, end) along `axis`, and all of the other dimensions.
struct Slice {
  int64_t axis;
  Extent begin, end;
  Extent size() const { return end - begin; }
  bool operator==(const Slice &) const = default;
};

/// For each operand, a slice of it, or null for all of it.
using OperandSlices = SmallVector<std::optional<Slice>, 4>;

/// Bounds inference: what `op` reads to compute `slice` of its result. Null if `op` cannot be tiled
/// along that axis.
std::optional<OperandSlices> operandSlicesOf(Operation *op, Slice slice);

/// A result that is used after its group, and its slice in each tile.
struct LiveOut {
  Value result;
  SmallVector<Slice> slices;
};

/// Replaces `group`, whose ops are in order, with a copy for each tile and a concat for each
/// live-out. No other op before the group's last may use its results. It changes nothing unless
/// every op can be tiled.
void tileAndFuse(ArrayRef<Operation *> group, ArrayRef<LiveOut> liveOuts);

/// Builds one tile at the builder's position, and gives the slice of each live-out. It builds
/// nothing, and gives null, unless every op can be tiled.
std::optional<SmallVector<Value>> buildTile(OpBuilder &builder, ArrayRef<Operation *> group,
                                            ArrayRef<LiveOut> liveOuts, size_t tile);

/// Erases a group whose live-outs have been replaced by ops that come just before `next`.
void eraseGroup(ArrayRef<Operation *> group, Operation *next);

/// How many bytes of activations the threads' L2 caches keep from one kernel to the next.
int64_t l2BudgetOf(const Target &target);

} // namespace tenon
