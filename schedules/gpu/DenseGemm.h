// What the two algorithms for dense matmuls and convolutions share.
#pragma once

#include "schedules/gpu/ItemTile.h"
#include "schedules/gpu/Operands.h"

namespace tenon::gpu {

bool isDenseGemm(Operation *op);

/// Whether B is a constant, before or after it is packed.
bool hasWeight(Operation *op);

Tiling denseTiling(Operation *op, const TileKnobs<int64_t> &knobs, Sharers sharers);

/// Channels last, and a weight in panels as wide as a work-group's tile.
LayoutPreferences densePreferences(Workload workload, const Tiling &tiling);

/// How a work-item sums a loop over K of `rounds`, each of which adds `terms` to an accumulator.
SumBlocking denseBlocking(Operation *op, Extent rounds, int64_t terms);

/// The second launch, where K is split among work-groups.
void addUpSplits(WorkGroup &kernel, const Tiling &tiling);

/// The instructions that fetch one element of A and one of B, with their addresses.
double instructionsForA(Operation *op);
inline constexpr double instructionsForB = 2;

} // namespace tenon::gpu
