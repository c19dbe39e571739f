#include "compiler/onnx/routines/Caches.h"

#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Indexing.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"
#include "ir/Layout.h"
#include "ir/Quantization.h"
#include "ir/State.h"

namespace tenon::onnx {
namespace {

/// Each element of the result looks up whether one of `rows` covers it.
Tensor selectRows(const Tensor &cache, const Tensor &rows, const Tensor &starts, int64_t axis) {
  Extent capacity = cache.extent(axis), count = rows.extent(axis);
  Tensor offsets =
      map(along(iota(*cache.graph, capacity), axis, cache.rank()), along(starts, 0, cache.rank()),
          [&](Expr position, Expr start) {
            return flooredRemainder(DType::Int64, position - start, start.like(capacity));
          });
  Tensor sources = map(offsets, [&](Expr offset) { return minimum(offset, count - 1); });
  // Rows that may be none get one in front, which is read and not used.
  Extent spare = count.lowest() < 1 ? 1 : 0;
  return where(
      offsets - sources, cache,
      gatherElements(pad(rows, axis, spare, 0), broadcast(sources + spare, cache.shape()), axis));
}

/// `cache` with `window` in place of its rows from `first` on.
Tensor splice(const Tensor &cache, const Tensor &window, Extent first, int64_t axis) {
  Extent end = first + window.extent(axis);
  return concat(
      {slice(cache, axis, 0, first), window, slice(cache, axis, end, cache.extent(axis) - end)},
      axis);
}

} // namespace

bool isPartOfState(const Tensor &x) {
  Value root = rootOf(x.value);
  if (auto widened = root.getDefiningOp<DequantizeOp>())
    root = widened.getInput();
  auto input = dyn_cast<mlir::BlockArgument>(root);
  return input && x.graph->inputAttributes[input.getArgNumber()].contains(port::state);
}

Tensor overwriteRows(const Tensor &cache, const Tensor &rows, const Tensor &starts, int64_t axis,
                     bool mayWrap) {
  if (!isPartOfState(cache))
    return selectRows(cache, rows, starts, axis);

  // Only the window from the least start to the greatest end changes.
  Extent capacity = cache.extent(axis), count = rows.extent(axis), last = capacity - count;
  auto sizeOf = [&](const Tensor &x) { return sizeFrom(x, "a write index", {0, last, 0}); };
  if (starts.count() == 1 && !mayWrap)
    return splice(cache, rows, sizeOf(starts), axis);
  Tensor places = map(flatten(starts), [&](Expr it) {
    return mayWrap ? flooredRemainder(DType::Int64, it, it.like(capacity)) : it;
  });
  Tensor greatest = reduce(Combiner::Max, places, 0);
  Tensor least = map(reduce(Combiner::Min, places, 0), greatest, [&](Expr low, Expr high) {
    return select(high > last, low.like(0), minimum(low, last));
  });
  Extent first = sizeOf(least);
  Extent spread = sizeOf(map(greatest, least, [&](Expr high, Expr low) {
    return maximum(minimum(high, last), low) - low;
  }));
  Tensor window = selectRows(slice(cache, axis, first, spread + count), rows, places - least, axis);
  return splice(cache, window, first, axis);
}

} // namespace tenon::onnx
