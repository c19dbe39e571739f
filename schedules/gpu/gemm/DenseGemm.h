// What the two algorithms for dense matmuls and convolutions share.
#pragma once

#include "schedules/gpu/gemm/ItemTile.h"
#include "schedules/gpu/gemm/Operands.h"

namespace tenon::gpu {

bool isDenseGemm(Operation *op);

/// Whether B is a constant, before or after it is packed.
bool hasConstantB(Operation *op);

GemmTiling denseTiling(Operation *op, const TileKnobs<int64_t> &knobs, SplitK splitK);

/// Channels last, and a weight in panels as wide as a work-group's tile.
LayoutPreferences densePreferences(Workload workload, const GemmTiling &tiling);

/// How to block a loop over K of `rounds` iterations, each of which adds `terms` products.
SumBlocking denseBlocking(Operation *op, Extent rounds, int64_t terms);

/// The second launch of a split K: adds up the partial sums, and applies the epilogue.
void reduceSplits(WorkGroup &kernel, const GemmTiling &tiling);

/// The instructions that fetch one element of A and one of B, with their addresses.
double instructionsForA(Operation *op);
inline constexpr double instructionsForB = 2;

} // namespace tenon::gpu
