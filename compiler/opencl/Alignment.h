// A GPU moves 16 bytes with one instruction only from an address that its compiler knows to be a
// multiple of 16. This proves that where it holds, at every size.
#pragma once

#include "ir/Ops.h"

namespace tenon::opencl {

/// For each of a lowered kernel's tensors, the power of two, up to 16, that the address of its
/// first element is sure to be a multiple of.
SmallVector<int64_t> alignmentsOf(Operation *kernel);

/// Raises the alignment of each load and store in a generator's `function` to what follows from the
/// `alignments` of its tensors, and from the arithmetic of its indices.
void proveAlignment(Operation *function, ArrayRef<int64_t> alignments);

} // namespace tenon::opencl
