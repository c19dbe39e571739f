// Copies some rows of an image into scratch, channels last and with their padding. A
// convolution then has no borders to mind, whatever layout its input came in.
#pragma once

#include "schedules/emit/Kernel.h"

namespace tenon {

/// `image` is [channels, spatial...], with at least two spatial dimensions, and `band` is
/// [spatial..., channels]. Position p of the band gets position p - pads of the image, moved down
/// by `firstRow`. Only the band's first `rows` are written.
void fillBand(const Kernel &kernel, const Buffer &image, const Buffer &band, ArrayRef<int64_t> pads,
              const Index &firstRow, const Index &rows);

/// Copies `count` pixels from `source`, which is [channels, columns], to `line`, which is [columns,
/// channels]. Unless `count` is a constant, it may write `overrunOfCopy` more elements.
void copyPixels(const Kernel &kernel, const Buffer &source, const Buffer &line, const Index &count);
int64_t overrunOfCopy(const Target &target);

/// The layout of a convolution's result: channels last, or in blocks of that many.
Layout channelBlocked(ArrayRef<Extent> shape, Extent block, const Target &target);

} // namespace tenon
