// Writes a `Choice` on every kernel. Later passes only apply it.
#pragma once

#include "compiler/Options.h"
#include "ir/Choices.h"
#include "ir/support/Interruption.h"
#include "ir/target/Target.h"

namespace tenon {

/// Takes each schedule from a pin, or from `options.schedules`, or else the default. An op that no
/// algorithm can compute is decomposed into maps first.
Error chooseSchedules(FuncOp function, const Target &target, const CompileOptions &options,
                      ShouldStop shouldStop);

/// Decomposes every op, and gives every map and program plain loops.
void choosePlainLoops(FuncOp function, const Target &target);

/// Gives a pinned schedule or the default to the copies that `alter-layouts` added.
Error scheduleCopies(FuncOp function, const Target &target, const CompileOptions &options);

} // namespace tenon
