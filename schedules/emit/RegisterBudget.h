// What a register tile does with the registers that its accumulators leave. A tile is legal
// if it fits at all, so these only guide the generator and the defaults.
#pragma once

#include "schedules/emit/MicroKernel.h"

namespace tenon {

/// The registers that a default leaves unused. Where there are 32, LLVM spills the accumulators of
/// a tile that only just fits, to keep an epilogue's constants or the next step's operands.
int64_t spareRegisters(const Target &target);

/// Whether the target's multiply-add takes A from any lane of a register, as Arm's `fmla` and
/// `sdot` do. One load of A can then serve several rows, or several steps.
bool multipliesByLane(const MicroKernel &micro, const Target &target);

/// Whether it does, and the tile has room to hold a vector of steps for each of its rows.
bool holdsStepsOfA(const MicroKernel &micro, const Target &target);

/// The most rows, up to those of `micro`, that a default gives a dense tile.
int64_t mostDefaultRows(MicroKernel micro, const Target &target);

} // namespace tenon
