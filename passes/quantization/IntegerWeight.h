// The second factor of an integer product, in the signed bytes that kernels take.
#pragma once

#include "passes/quantization/Quantized.h"

namespace tenon {

/// The weight less its zero point is `elements` - `excess` - `zero`. The last two may be null.
struct IntegerWeight {
  Value elements;

  /// What did not fit in `elements`, negated. Only a weight that is mostly its zero point has one:
  /// both parts are then mostly true zeros, which a sparse kernel skips.
  Value excess;

  /// These two are i32, and have the weight's rank, with extent 1 along the depth.
  Value zero;
  Value sums; ///< of the weight less its zero point, along the depth

  /// The depth of `weight`, which has bytes, is its dimensions [begin, end).
  static IntegerWeight of(const GraphBuilder &graph, const Quantized &weight, int64_t begin,
                          int64_t end);
};

/// Bytes that are all 1.
Value onesOf(const GraphBuilder &graph, ArrayRef<Extent> shape);

} // namespace tenon
