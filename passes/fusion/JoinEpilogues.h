// One epilogue for matmuls whose results are put side by side.
#pragma once

#include "ir/builders/GraphBuilder.h"

namespace tenon {

/// Gives `joined`, which has no epilogue, one that does to each member's columns what that member's
/// own does, and the result type to match. The members' epilogues must differ only in their
/// numbers, and in multiplications and additions that some lack. Returns false if they differ more.
///
/// The new extras are built with `graph`, before which the members' must be defined.
bool joinEpilogues(const GraphBuilder &graph, ArrayRef<MatmulOp> members, MatmulOp joined);

} // namespace tenon
