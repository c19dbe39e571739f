// The spatial side of a pool or a convolution. Its input and output may be open, but its window is
// fixed, since generators unroll the taps.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// False for a convolution whose weight has an open spatial extent, which has no `Window`.
inline bool hasFixedWindow(Operation *op) {
  return !isa<ConvOp>(op) || isFixed(shapeOf(op->getOperand(1)).drop_front(2));
}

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

  /// The input columns, padding included, that one window spans.
  int64_t span() const { return (extents.back() - 1) * dilations.back() + 1; }

  /// If so, only the size at hand tells which columns meet the padding.
  bool hasOpenWidth() const { return input.back().isOpen() || output.back().isOpen(); }

  /// Expects a fixed width.
  bool isInterior(int64_t first, int64_t count) const {
    return columnOf(first, 0) >= 0 &&
           columnOf(first + count - 1, extents.back() - 1) < input.back();
  }

  ArrayRef<Extent> input, output;
  ArrayRef<int64_t> extents, strides, dilations, pads;
};

} // namespace tenon
