// The arithmetic of block-quantised weights, in ops that every target has.
#pragma once

#include "ir/BlockQuantization.h"
#include "ir/builders/GraphBuilder.h"

namespace tenon {

/// One block of one column of a packed weight, which is a table of a scalar body.
class PackedBlock {
public:
  PackedBlock(const Body &body, Value table, const BlockPacking &packing, Expr column, Expr block);

  /// The block's word of codes with this number.
  Expr word(Expr number) const;

  /// The float32 for the code at the i32 `position` in `word`.
  Expr weight(Expr word, Expr position) const;

private:
  Expr read(Expr offset) const;
  Expr parameter(int64_t start, Type type) const;

  const Body &body_;
  Value table_;
  BlockPacking packing_;
  Expr panel_, lane_, block_, scale_, zero_;
};

/// The element at depth `k` of `column` of a packed weight.
Expr readPacked(const Body &body, Value table, const BlockPacking &packing, Expr column, Expr k);

/// The map that computes the result of `op`.
Value plainBlockDequantize(const GraphBuilder &graph, BlockDequantizeOp op);

/// The maps that multiply `activations`, which the prologue of `op` gave, by its weight.
Value plainBlockMatmul(const GraphBuilder &graph, BlockMatmulOp op, Value activations);

} // namespace tenon
