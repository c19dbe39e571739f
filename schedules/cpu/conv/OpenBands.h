// How a convolution with open sizes cuts its work. Its pixels, or Winograd's patches, are numbered
// line after line and image after image, and a band is any short range of them. So a band stays in
// cache however wide the image is, and small images share one pass over the weights.
#pragma once

#include "schedules/emit/Kernel.h"
#include "schedules/model/Estimate.h"

namespace tenon {

/// Whether any size of the convolution is open.
bool hasOpenSizes(Operation *conv);

/// One schedule and one packing must serve images of every size, so this is a mean of `timeAt`
/// the result's shape for a small, a middling and a large input. The typical size only scales it.
Time timeOverSizes(Operation *conv, function_ref<Time(ArrayRef<Extent> result)> timeAt);

/// The pixels of some of the row tiles.
Range pixelsOf(const Emitter &emitter, const Chunks &rowTiles, const Range &some);

/// Goes through the lines of `width` that the non-empty range `pixels` meets. The body gets each
/// one's number, and its columns that are in the range.
void forEachLine(const Emitter &emitter, const Range &pixels, Extent width,
                 function_ref<void(const Index &line, const Range &columns)> body);

/// Scratch for `lines` of `columns` by `channels`, with the gaps that `stageLines` needs.
Buffer scratchForLines(Kernel &kernel, int64_t lines, Extent columns, Extent channels,
                       Type element);

/// Copies the input lines that one line of windows reads, with their padding. `image` is
/// [channels, spatial...] and `staged` is [lines, columns, channels]. The lines are `counts` by
/// `steps` from `corner` on, and `columns` long. It may also overwrite a few vectors after each
/// one.
void stageLines(const Kernel &kernel, const Buffer &image, const Buffer &staged,
                const Point &corner, ArrayRef<int64_t> counts, ArrayRef<int64_t> steps,
                const Index &columns);

} // namespace tenon
