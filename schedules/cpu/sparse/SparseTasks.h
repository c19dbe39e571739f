// Deals a sparse matmul to tasks, by its tiles of tokens and by the parts of its weight.
#pragma once

#include "schedules/SparseShape.h"
#include "schedules/emit/BsrArrays.h"

namespace tenon {

struct SparseTask {
  Range tiles; ///< of tokens
  Range spans; ///< of features
};

/// Declares the tasks, and gives this one's share. Fixed tokens make `tokenBlocks` by `parts` of
/// them. Open tokens make at most that, by the size at hand.
SparseTask sparseTask(Kernel &kernel, const BsrArrays &weight, const SparseShape &shape,
                      Extent tiles, int64_t tokenBlocks, int64_t parts);

} // namespace tenon
