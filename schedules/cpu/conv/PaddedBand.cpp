#include "schedules/cpu/conv/PaddedBand.h"

#include "schedules/emit/StagedInput.h"

namespace tenon {
namespace {

/// So few channels, such as an image's colours, are interleaved in registers.
constexpr int64_t mostInterleaved = 4;

bool canInterleave(const Buffer &planes, Extent channels) {
  return planes.element().isF32() && channels.isFixed() && channels > 1 &&
         channels <= mostInterleaved && planes.layout().dimensions[1].size() == 1 &&
         planes.layout().runAlong(1) != 1;
}

void interleave(const Kernel &kernel, const Buffer &planes, const Buffer &line,
                const Index &count) {
  int64_t lanes = kernel.target.lanes, channels = line.extent(1).fixed();
  Buffer flat = line.viewed(Layout::plain({largestSize}));
  forEachPiece(kernel, count, lanes, lanes, [&](const Index &start, const Index &size) {
    Values loaded = planes.load({0, start}, {0, channels}, Lanes::upTo(1, size, lanes));
    int64_t elements = channels * (size.isConstant() ? size.fixed() : lanes);
    for (int64_t first = 0; first < elements; first += lanes) {
      Expr mixed = kernel.floats(0);
      for (int64_t channel = 0; channel < channels; ++channel) {
        auto sources = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
          return (first + lane) % channels == channel ? lanes + (first + lane) / channels : lane;
        });
        mixed = kernel.shuffle(mixed, kernel.splat(loaded[channel], lanes), sources);
      }
      flat.store(mixed, {start * channels + first}, {0, std::min(lanes, elements - first), lanes});
    }
  });
}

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
    copyPixels(kernel, line, padded.from(0, before), copied);
  fillPadding(kernel, padded.from(0, before + copied), (width - before - copied) * channels);
}

} // namespace

void copyPixels(const Kernel &kernel, const Buffer &source, const Buffer &line,
                const Index &count) {
  if (canInterleave(source, line.extent(1)))
    interleave(kernel, source, line, count);
  else
    copyInput(kernel, source.transposed({1, 0}), line, count, line.extent(1));
}

int64_t overrunOfCopy(const Target &target) { return mostInterleaved * target.lanes; }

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
