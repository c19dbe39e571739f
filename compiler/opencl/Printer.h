// Prints the function that a generator made as a kernel of OpenCL C 1.2. A work-group is a task.
#pragma once

#include "compiler/opencl/MemoryAccess.h"
#include "ir/Ops.h"
#include "ir/support/Error.h"

namespace tenon::opencl {

/// How a kernel is launched. Its parameters (docs/formats.md) are, in order:
/// - a buffer and an offset for each tensor;
/// - the same for the scratch if that is global, or for the partial results if there are any;
/// - the same for the failure flag, if it can fail;
/// - the sizes.
struct Signature {
  Extent tasks;
  Extent groups; ///< fewer than the tasks only if the scratch is global, with a slice for each
  int64_t items; ///< in a work-group
  SmallVector<int64_t> firstElements; ///< for each tensor, as in `ByteRange`
  SmallVector<bool> holdsHalves;      ///< for each tensor, as in ir/HalfStorage.h
  AddressSpace scratch;
  Extent scratchBytes; ///< open only if the scratch is global
  Extent partialBytes; ///< see schedules/gpu/Launches.h
  bool canFail;
  bool hasSmallOffsets; ///< addresses are computed in 32 bits
  bool mayUnroll;       ///< whether the driver's compiler is left to unroll loops
  /// The function's symbols; then if the scratch is global, `tasks` and `scratchBytes` where open.
  SmallVector<Extent> sizes;
};

/// `function` is as schedules/emit/Kernel.h describes it.
Expected<std::string> printKernel(Operation *function, const Signature &signature);

} // namespace tenon::opencl
