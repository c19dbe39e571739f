#include "schedules/emit/TileLoop.h"

namespace tenon {

void forEachPanel(const Emitter &emitter, const Chunks &panels, const Range &range,
                  function_ref<void(const Panel &)> body) {
  forEachPanel(emitter, panels.extent, panels.size, range, body);
}

void forEachPanel(const Emitter &emitter, Extent columns, Extent width, const Range &range,
                  function_ref<void(const Panel &)> body) {
  if (isFixed({columns, width}))
    return emitter.loop(Chunks::fixed(columns, width), range,
                        [&](const Chunk &panel) { body({panel.number, panel.start, panel.size}); });
  emitter.loop(range, [&](const Index &number) {
    Index start = number * width;
    Value size = minimum(emitter.value(columns - start), emitter.value(width));
    body({number, start, Index::of(size, 0, width)});
  });
}

int64_t TileLoop::lowestOf(const Chunks &rowTiles, int64_t count) {
  return ((count - 1) * rowTiles.size + 1) / count;
}

void TileLoop::emit(const Range &range, function_ref<RegisterTile(const Chunk &)> multiply) const {
  auto finishInline = [&](const Chunk &rows) {
    epilogue.store(multiply(rows), rows.start, panel.start, panel.size.fixed());
  };
  if (rowTiles.extent.isFixed() && panel.size.isConstant())
    return kernel.loop(rowTiles, range, finishInline);

  int64_t tallest = rowTiles.largest();
  Extent width = roundUp(panel.size.high(), kernel.target.lanes);
  Buffer sums = kernel.scratch(Layout::plain({tallest, width}), accumulator);
  auto finishSums = [&](const Index &start, const Index &height) {
    epilogue.storeFrom(sums, {start, panel.start}, height, panel.size);
  };
  if (rowTiles.extent.isFixed())
    return kernel.loop(rowTiles, range, [&](const Chunk &rows) {
      multiply(rows).store(sums, 0, 0);
      finishSums(rows.start, rows.size);
    });

  kernel.loop(range, [&](const Index &number) {
    Index first = kernel.startOf(rowTiles, number);
    Index start = Index::of(kernel.value(first), 0, rowTiles.extent);
    Value height = kernel.value(kernel.startOf(rowTiles, number + 1) - first);
    auto finishUpTo = [&](int64_t most) {
      Index rows = Index::of(height, std::min(lowest, most), most);
      kernel.switchOn(rows, lowest, most,
                      [&](int64_t known) { multiply({number, start, known}).store(sums, 0, 0); });
      finishSums(start, rows);
    };
    if (!panel.size.isConstant())
      return finishUpTo(tallest);
    kernel.ifInside(
        Index::of(height, std::min(lowest, tallest), tallest), tallest,
        [&] { finishUpTo(tallest - 1); }, [&] { finishInline({number, start, tallest}); });
  });
}

} // namespace tenon
