// What the manifest says about the state of a lowered function.
#pragma once

#include "compiler/manifest/Manifest.h"
#include "ir/support/Error.h"

namespace tenon {

/// Moves the ports that are tied from the variant's inputs and outputs to its state.
void describeState(FuncOp function, manifest::Variant &variant);

/// Refuses a `variant` that no run could pick, since only its state differs from that of `earlier`.
Error checkToldApart(const manifest::Variant &variant, const manifest::Variant &earlier);

} // namespace tenon
