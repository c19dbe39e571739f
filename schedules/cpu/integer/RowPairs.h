// Arm's smmla takes a word from each of two rows of A in one register. Joining them there costs an
// instruction for every few products, so a GEMM with several panels first copies A in that form.
#pragma once

#include "schedules/cpu/gemm/Gemm.h"

namespace tenon {

/// The cycles that copying all of one product's A takes.
double pairingCycles(const Target &target, const GemmPlan &plan);

/// Copies `rowTiles` of `a`, as many at a time as make a bounded scratch. `body` gets each such
/// range, and its copy as [tiles of the range, steps of K, pairs of rows, both words].
void forEachInPairs(Kernel &kernel, const GemmPlan &plan, const Buffer &a, const Range &rowTiles,
                    function_ref<void(const Range &, const Buffer &)> body);

} // namespace tenon
