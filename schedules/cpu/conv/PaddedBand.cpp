#include "schedules/cpu/conv/PaddedBand.h"

namespace tenon {
namespace {

/// Zeroes `count` elements from the first of `memory` on.
void fillZeros(const Emitter &emitter, const Buffer &memory, Extent count) {
  if (count <= 0)
    return;
  Elementwise{{}, memory.viewed(Layout::plain({1, count}))}.sweep(
      emitter, Point(2), {0, 1}, {1, count.fixed()},
      [&](ArrayRef<Expr>, const Point &, Lanes) { return emitter.zeros(memory.element()); },
      emitter.target.lanes, 4);
}

void fillLine(const Emitter &emitter, const Buffer &line, const Buffer &padded, int64_t pad) {
  Extent channels = padded.extent(1), width = padded.extent(0);
  Extent before = minimum(pad, width), copied = minimum(line.extent(1), width - before);
  fillZeros(emitter, padded, before * channels);
  if (copied > 0)
    copyMatrix(emitter, line.transposed({1, 0}), padded.from(0, before), copied, channels);
  fillZeros(emitter, padded.from(0, before + copied), (width - before - copied) * channels);
}

} // namespace

void fillBand(const Emitter &emitter, const Buffer &image, const Buffer &band,
              ArrayRef<int64_t> pads, const Index &firstRow, const Index &rows) {
  if (pads.size() == 1)
    return fillLine(emitter, image, band, pads[0]);
  emitter.loop({0, rows}, [&](const Index &row) {
    Index source = firstRow + row - pads[0];
    Buffer slab = band.fixed(0, row);
    emitter.ifInside(
        source, image.extent(1),
        [&] {
          fillBand(emitter, image.fixed(1, source), slab, pads.drop_front(), 0, slab.extent(0));
        },
        [&] { fillZeros(emitter, slab, countOf(slab.layout().shape())); });
  });
}

Layout channelBlocked(ArrayRef<Extent> shape, Extent block, const Target &target) {
  return Layout::blocked(shape, 1, block / target.lanes * target.lanes, 1);
}

} // namespace tenon
