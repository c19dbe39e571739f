// The spatial side of a pool or a convolution.
#pragma once

#include "ir/Ops.h"

namespace tenon {

struct Window {
  explicit Window(Operation *op)
      : input(shapeOf(op->getOperand(0)).drop_front(2)),
        output(shapeOf(op->getResult(0)).drop_front(2)) {
    auto read = [&](auto windowed) {
      strides = windowed.getStrides();
      dilations = windowed.getDilations();
      pads = windowed.getPads();
    };
    if (auto pool = dyn_cast<PoolOp>(op)) {
      read(pool);
      extents = pool.getWindow();
    } else {
      read(cast<ConvOp>(op));
      extents = shapeOf(op->getOperand(1)).drop_front(2);
    }
  }

  /// The input column that tap `tap` of output column `column` reads.
  int64_t columnOf(int64_t column, int64_t tap) const {
    return column * strides.back() + tap * dilations.back() - pads.back();
  }

  bool isInterior(int64_t first, Extent count) const {
    return columnOf(first, 0) >= 0 &&
           columnOf(first + count - 1, extents.back() - 1) < input.back();
  }

  ArrayRef<int64_t> input, output, extents, strides, dilations, pads;
};

} // namespace tenon
