// Turns the names of targets into descriptions of machines.
#pragma once

#include "compiler/Options.h"
#include "ir/Error.h"
#include "ir/Ops.h"
#include "ir/Target.h"

namespace tenon {

/// One for each name, the most capable first.
Expected<std::vector<Target>> resolveTargets(const TargetOptions &options, int64_t threads);

} // namespace tenon
