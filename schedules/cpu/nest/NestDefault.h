// The space of the schedules of "nest", and the search for its default.
#pragma once

#include "schedules/cpu/nest/NestModel.h"

namespace tenon {

NestKnobs<KnobValues> nestSpace(const NestModel &model);

/// What is wrong with `knobs`, if anything is, apart from the registers that they need.
std::optional<StringRef> faultOf(const NestModel &model, const NestKnobs<int64_t> &knobs);

/// The space is too large to go through. So this takes the best few register tiles for each axis
/// of the vectors, and improves the other knobs of each, a few at a time.
NestKnobs<int64_t> defaultNest(const NestModel &model);

} // namespace tenon
