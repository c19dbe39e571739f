// Lays a block-quantised weight out in the form of ir/weights/BlockPacking.h.
#pragma once

#include "ir/BlockQuantization.h"
#include "ir/builders/GraphBuilder.h"

namespace tenon {

struct BlockWords {
  Value words; ///< a constant
  BlockPacking packing;
};

/// Whether the operands of `weight` are constants, and its blocks fill whole words.
bool isPackable(BlockDequantizeOp weight);

BlockWords packBlocks(const GraphBuilder &graph, BlockDequantizeOp weight, int64_t width);

} // namespace tenon
