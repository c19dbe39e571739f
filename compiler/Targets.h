// Turns the names of targets into descriptions of machines.
#pragma once

#include "compiler/Options.h"
#include "ir/Ops.h"
#include "ir/support/Error.h"
#include "ir/target/Target.h"

namespace tenon {

/// One for each name, the most capable first.
Expected<std::vector<Target>> resolveTargets(const CompileOptions &options);

/// False if the code is for an engine, as WebAssembly's is, and not for a CPU to run as it is.
bool isNative(const Target &target);

} // namespace tenon
