// Finds the symbols that some IR mentions.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// Those in the types and attributes of `root` and of all ops inside it, in order of their numbers.
SmallVector<Extent> symbolsIn(Operation *root);

} // namespace tenon
