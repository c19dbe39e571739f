// Reads the input of a convolution or a pool through its padding, without a branch.
#pragma once

#include "schedules/emit/Kernel.h"

namespace tenon::gpu {

/// `width` channels of the kernel's input under position `tap` of the window of one pixel, or
/// the identity of `padding` if that lies outside. `pixel` is [image, channel, output position...].
Expr loadTap(const Kernel &kernel, const Point &pixel, ArrayRef<Index> tap, int64_t width,
             Combiner padding);

} // namespace tenon::gpu
