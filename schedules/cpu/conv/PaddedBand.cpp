#include "schedules/cpu/conv/PaddedBand.h"

#include "schedules/emit/StagedInput.h"

namespace tenon {
namespace {

/// Pads `count` elements from the first of `memory` on.
void fillPadding(const Kernel &kernel, const Buffer &memory, Extent count) {
  if (count <= 0)
    return;
  int64_t width = valuesInVector(kernel.target, memory.element());
  Elementwise{{}, memory.viewed(Layout::plain({1, count}))}.sweep(
      kernel, Point(2), {0, 1}, {1, count.fixed()},
      [&](ArrayRef<Expr>, const Point &, Lanes) {
        return paddingOf(kernel, memory.element(), width);
      },
      width, 4);
}

void fillLine(const Kernel &kernel, const Buffer &line, const Buffer &padded, int64_t pad) {
  Extent channels = padded.extent(1), width = padded.extent(0);
  Extent before = minimum(pad, width), copied = minimum(line.extent(1), width - before);
  fillPadding(kernel, padded, before * channels);
  if (copied > 0)
    copyInput(kernel, line.transposed({1, 0}), padded.from(0, before), copied, channels);
  fillPadding(kernel, padded.from(0, before + copied), (width - before - copied) * channels);
}

} // namespace

void fillBand(const Kernel &kernel, const Buffer &image, const Buffer &band, ArrayRef<int64_t> pads,
              const Index &firstRow, const Index &rows) {
  if (pads.size() == 1)
    return fillLine(kernel, image, band, pads[0]);
  kernel.loop({0, rows}, [&](const Index &row) {
    Index source = firstRow + row - pads[0];
    Buffer slab = band.fixed(0, row);
    kernel.ifInside(
        source, image.extent(1),
        [&] {
          fillBand(kernel, image.fixed(1, source), slab, pads.drop_front(), 0, slab.extent(0));
        },
        [&] { fillPadding(kernel, slab, countOf(slab.layout().shape())); });
  });
}

Layout channelBlocked(ArrayRef<Extent> shape, Extent block, const Target &target) {
  return Layout::blocked(shape, 1, block / target.lanes * target.lanes, 1);
}

} // namespace tenon
