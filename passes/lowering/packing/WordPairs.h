// Which words of K share a step of `Dot::MaddubsTwice`. Any two can, so a panel gets the pairs that
// leave the least excess.
#pragma once

#include "ir/weights/WeightBounds.h"

namespace tenon {

/// The numbers of an even count of `words`, in pairs. Neighbours stay together if they have no
/// excess. `weightsOf` gives one word of one of the `columns`, and zeros after it.
std::vector<int64_t> pairWords(int64_t words, int64_t columns,
                               function_ref<StepWeights(int64_t word, int64_t column)> weightsOf);

} // namespace tenon
