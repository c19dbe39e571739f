// Turns the names of targets into descriptions of machines.
#pragma once

#include "compiler/Options.h"
#include "ir/Ops.h"
#include "ir/support/Error.h"
#include "ir/target/Target.h"

namespace tenon {

/// One for each name, the most capable first.
Expected<std::vector<Target>> resolveTargets(const CompileOptions &options);

} // namespace tenon
