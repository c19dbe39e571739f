// What the manifest says about the state of a lowered function.
#pragma once

#include "compiler/Manifest.h"

namespace tenon {

/// Moves the ports that are tied from the variant's inputs and outputs to its state.
void describeState(FuncOp function, manifest::Variant &variant);

} // namespace tenon
