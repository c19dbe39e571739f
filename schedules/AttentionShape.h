// The extents of an attention, as the algorithms of every device see them.
#pragma once

#include "ir/Ops.h"

namespace tenon {

struct AttentionShape {
  static AttentionShape of(Operation *op) {
    ArrayRef<Extent> query = shapeOf(op->getOperand(0)), values = shapeOf(op->getOperand(2));
    bool hasHeads = query.size() > 2;
    Extent heads = hasHeads ? query.end()[-3] : 1, keyHeads = hasHeads ? values.end()[-3] : 1;
    return {.batch = Shape(query.drop_back(hasHeads ? 3 : 2)),
            .keyHeads = keyHeads,
            .group = heads == keyHeads ? 1 : (heads / keyHeads).fixed(),
            .queries = query.end()[-2],
            .keys = values.end()[-2],
            .keyFeatures = query.back(),
            .valueFeatures = values.back()};
  }

  /// Those of the query: in one entry of the batch, and in all.
  Extent heads() const { return keyHeads * group; }
  Extent allHeads() const { return productOf(batch) * heads(); }

  Shape batch; ///< the dimensions before the heads
  Extent keyHeads;
  int64_t group; ///< the query heads that share a key head
  Extent queries, keys, keyFeatures, valueFeatures;
};

} // namespace tenon
