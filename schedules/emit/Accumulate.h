// A loop that reduces into accumulators, and stays accurate at any length (see SumBlocks.h).
#pragma once

#include "schedules/emit/Emitter.h"

namespace tenon {

/// Gives the accumulators with the terms of one step combined into them.
using AccumulateStep = function_ref<Values(Index step, Values accumulators)>;

/// Runs `step` for each of [0, count), on accumulators that start as `identities`. A long sum of
/// floats starts new ones for each block of steps.
Values accumulate(const Emitter &emitter, Combiner combiner, Extent count, const Values &identities,
                  AccumulateStep step);

} // namespace tenon
