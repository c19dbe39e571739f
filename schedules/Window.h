// The spatial side of a pool or a convolution. Its extents are numbers, since generators work out
// the borders at compile time.
#pragma once

#include "ir/Ops.h"

namespace tenon {

struct Window {
  explicit Window(Operation *op)
      : input(fixed(shapeOf(op->getOperand(0)).drop_front(2))),
        output(fixed(shapeOf(op->getResult(0)).drop_front(2))) {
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
      extents = fixed(shapeOf(op->getOperand(1)).drop_front(2));
    }
  }

  int64_t taps() const { return llvm::product_of(extents); }

  /// The taps along all dimensions but the last.
  int64_t tapRows() const { return llvm::product_of(extents.drop_back()); }

  /// The input column that tap `tap` of output column `column` reads.
  int64_t columnOf(int64_t column, int64_t tap) const {
    return column * strides.back() + tap * dilations.back() - pads.back();
  }

  bool isInterior(int64_t first, int64_t count) const {
    return columnOf(first, 0) >= 0 &&
           columnOf(first + count - 1, extents.back() - 1) < input.back();
  }

  ArrayRef<int64_t> input, output, extents, strides, dilations, pads;
};

} // namespace tenon
