#include "compiler/onnx/routines/CacheAppend.h"

#include "compiler/onnx/routines/Caches.h"
#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

/// The result of an earlier map that computes the same as `x`, or else `x`. The CSE pass would come
/// too late: each layer of a decoder would have made its own symbols of `x`, and the host program
/// would wait for each.
Tensor reuseEqualMap(const Tensor &x) {
  Operation *op = x.value.getDefiningOp();
  if (!isa<MapOp>(op) || op->getNumOperands() == 0)
    return x;
  for (Operation *other : op->getOperand(0).getUsers())
    if (other->getBlock() == op->getBlock() && !x.graph->abandoned.contains(other) &&
        other->isBeforeInBlock(op) &&
        mlir::OperationEquivalence::isEquivalentTo(other, op,
                                                   mlir::OperationEquivalence::IgnoreLocations))
      op = other;
  return x.with(op->getResult(0));
}

/// The first new position of `entry`, in a body whose table is the lengths.
Expr offsetOf(const CacheAppend &append, const Body &body, Expr entry) {
  auto [lengths, rows, total, past] = append;
  Expr length = convert(body.read(body.tables[0], entry), lengths.type, DType::Int64) + 1;
  Extent least = ifEqual(total, rows, 1, rows), most = minimum(total, past + rows);
  CheckOp::create(body.builder, body.location, (length >= least) & (length <= most),
                  "a sequence's length, which is 'seqlens_k' + 1 or the sum of its attention mask, "
                  "must be its tokens in the cache plus the new ones");
  return clamp(length - rows, 0, most - rows);
}

/// The least of the offsets, and how far the greatest exceeds it.
std::pair<Extent, Extent> spanOfOffsets(const CacheAppend &append) {
  const Tensor &lengths = append.lengths;
  Extent last = minimum(append.total - append.rows, append.past);
  Tensor span = generate(*lengths.graph, DType::Int64, {2}, {}, lengths, [&](const Body &body) {
    SmallVector<Expr> bounds =
        body.loop(body.integer(0), body.integer(lengths.count()),
                  {body.integer(last), body.integer(0)}, [&](Expr entry, ArrayRef<Expr> it) {
                    Expr offset = offsetOf(append, body, entry);
                    return SmallVector<Expr>{minimum(it[0], offset), maximum(it[1], offset)};
                  });
    return select(equal(body.index(0), 0), bounds[0], maximum(bounds[1] - bounds[0], 0));
  });
  Shape sizes = sizesFrom(reuseEqualMap(span), "a position in the cache", {.typical = 0});
  return {sizes[0], sizes[1]};
}

/// `count` positions of the new cache from `first` on. Each holds one of `rows`, or before those
/// the element of `old`, which may be absent.
Tensor window(const Tensor &rows, const Tensor &offsets, const Tensor &old, Extent first,
              Extent count) {
  SmallVector<Tensor, 2> inputs{along(offsets, 0, 4)};
  if (old)
    inputs.push_back(slice(old, 2, first, count));
  return generate(*rows.graph, rows.type, withExtent(rows, 2, count), inputs, rows,
                  [&](const Body &body) {
                    SmallVector<Expr> position = positionIn(body, 4);
                    Expr row = position[2] + first - body.inputs[0];
                    position[2] = clamp(row, 0, rows.extent(2) - 1);
                    Expr element = body.read(body.tables[0], position), zero = element.like(0);
                    return select(equal(row, position[2]), element,
                                  old ? select(row < 0, body.inputs[1], zero) : zero);
                  });
}

} // namespace

Tensor CacheAppend::offsets() const {
  return reuseEqualMap(
      generate(*lengths.graph, DType::Int64, lengths.shape(), {}, lengths,
               [&](const Body &body) { return offsetOf(*this, body, body.index(0)); }));
}

Tensor CacheAppend::appendTo(const Tensor &cache, function_ref<Tensor(Extent)> firstRows) const {
  auto windows = [&](const Tensor &some, Extent first, Extent count) {
    Extent inPast = minimum(count, past - first);
    return concat({window(some, offsets(), cache, first, inPast),
                   window(some, offsets(), {}, first + inPast, count - inPast)},
                  2);
  };
  if (!cache || !isPartOfState(cache))
    return windows(firstRows(rows), 0, maximum(total, past));

  // A prompt that starts anew also cuts the state back, or its length would count the old tokens.
  Extent capacity = maximum(total, past.isFixed() ? past : past * minimum(total - rows, 1));

  // Usually all entries have one length, and the new rows are written right after the past.
  // Otherwise the whole window from the least offset to the greatest is rewritten. The part that a
  // run does not need is empty, and launches nothing.
  auto [first, spread] = spanOfOffsets(*this);
  Extent end = ifEqual(capacity, past, first + spread + rows, total);
  Extent alignedRows = ifEqual(end - first, rows, rows, 0);
  Tensor ragged = windows(firstRows(rows - alignedRows), first, end - first - alignedRows);
  return concat({slice(cache, 2, 0, first), ragged, firstRows(alignedRows),
                 slice(cache, 2, end, capacity - end)},
                2);
}

} // namespace tenon::onnx
