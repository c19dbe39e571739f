// Asks a runner what hardware it would measure a target on.
#pragma once

#include "autotune/Budget.h"
#include "autotune/measure/Outcome.h"

namespace tenon::autotune {

/// Unknown if the phase ends first. A target that the runner's machine cannot run is bad input.
Expected<Hardware> identifyHardware(Runner &runner, const Target &target, Budget &budget);

std::string cannotMeasure(const Target &target, StringRef reason);

/// The error for such a `refusal`.
Error suggestCluster(StringRef refusal);

} // namespace tenon::autotune
