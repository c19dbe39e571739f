// The shapes of a run's outputs, without the run.
#pragma once

#include "runtime/Module.h"

namespace tenon::runtime {

/// Writes the extents of all outputs to `extents`, one shape after another, with -1 for each that
/// depends on data. Only the shapes of `inputs`, which `variant` admits, and of `state` count.
/// Fails as a run would if they break the model's rules.
void findOutputShapes(const Module &module, const Variant &variant, Tensors inputs, State *state,
                      std::span<int64_t> extents);

} // namespace tenon::runtime
