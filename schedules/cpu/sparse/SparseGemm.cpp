#include "schedules/cpu/sparse/SparseGemm.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

/// Layers that share code store different numbers of blocks, so the code assumes no length.
constexpr int64_t anyLength = INT32_MAX;

Buffer unbounded(const Buffer &array) { return array.viewed(Layout::plain({anyLength})); }

} // namespace

SparseShape::SparseShape(Operation *op, const Schedule &schedule)
    : tokens(shapeOf(op->getOperand(0))[0]), depth(shapeOf(op->getOperand(0))[1]),
      features(shapeOf(op->getResult(0))[1]),
      block{schedule["block_rows"], schedule["block_columns"]},
      blockRows(ceilDiv(features, block.rows)), blocks(sparsityOf(op)->blocks[block]),
      storedBytes(blocks * (block.size() * 4 + 2)) {}

std::vector<Knob> blockKnobs(Operation *op) {
  std::set<int64_t> rows, columns;
  Sparsity sparsity = *sparsityOf(op);
  for (auto [block, count] : sparsity.blocks) {
    rows.insert(block.rows);
    columns.insert(block.columns);
  }
  return {{"block_rows", {rows.begin(), rows.end()}},
          {"block_columns", {columns.begin(), columns.end()}}};
}

BsrArrays::BsrArrays(const Kernel &kernel)
    : kernel_(kernel), packing_(std::get<BsrPacking>(*choiceOf(kernel.op).preferences.packing)),
      depth_(kernel.arguments[0].extent(1)),
      blockRows_(ceilDiv(kernel.arguments.back().extent(1), packing_.rows)),
      spans_(ceilDiv(kernel.arguments.back().extent(1), packing_.span)),
      values_(
          kernel.arguments[1].viewed(Layout::plain({anyLength, packing_.columns, packing_.rows}))),
      columns_(unbounded(kernel.arguments[2])), starts_(unbounded(kernel.arguments[3])) {}

Index BsrArrays::load(const Buffer &array, const Index &position, int64_t most) const {
  return Index::of(array.load({position}).to<mlir::arith::ExtUIOp>(kernel_.builder.getI64Type()), 0,
                   most);
}

Range BsrArrays::spansOf(const Index &part) const {
  if (packing_.parts == 1)
    return spans_;
  Index bound = part + ceilDiv(depth_, packing_.depth) * blockRows_ + 1;
  return {load(starts_, bound, spans_), load(starts_, bound + 1, spans_)};
}

Range BsrArrays::blocksOf(const Index &section, const Index &blockRow) const {
  Index start = section * blockRows_ + blockRow;
  return {load(starts_, start, anyLength), load(starts_, start + 1, anyLength)};
}

Values
BsrArrays::forEachColumn(const Index &block, Values carried,
                         function_ref<Values(const Index &, const Buffer &, Values)> step) const {
  Index first = load(columns_, block, depth_ - packing_.columns);
  return kernel_.unrolledLoop(
      packing_.columns, 4, std::move(carried), [&](const Index &column, int64_t, Values values) {
        return step(first + column, values_.fixed({block, column}), std::move(values));
      });
}

} // namespace tenon
