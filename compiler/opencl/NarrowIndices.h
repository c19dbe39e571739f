// Generators count in 64 bits. A GPU takes two instructions to add such numbers, and dozens to
// divide them.
#pragma once

#include "schedules/gpu/WorkGroup.h"

namespace tenon::opencl {

/// Moves to 32 bits each loop and each integer operation of `function` whose numbers fit there at
/// every size. `function` is what the generator made of `kernel`.
void narrowIndices(Operation *function, const gpu::WorkGroup &kernel);

} // namespace tenon::opencl
