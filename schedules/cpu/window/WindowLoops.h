// What the algorithms for pools and depthwise convolutions share.
#pragma once

#include "schedules/Algorithm.h"
#include "schedules/Window.h"
#include "schedules/emit/Emitter.h"

namespace tenon {

/// How the taps of a pool or a convolution are joined.
Combiner combinerOf(Operation *op);

/// The vector operations that it takes to combine one tap.
int64_t operationsPerTap(Operation *op);

/// True for a sum of so many taps that, for accuracy, each row of the window has accumulators of
/// its own.
bool sumsRowsApart(Operation *op);

/// The batch, and the output's spatial dimensions but for the last.
Shape outputRowsOf(Operation *op);

/// The input position of the first tap of the window at `output`, along spatial dimension `d`. It
/// may lie in the padding.
Index cornerOf(const Window &window, size_t d, const Index &output);

/// Of `taps` taps from `corner` on along `d`, those that fall inside the input.
Range tapsInside(const Emitter &emitter, const Window &window, size_t d, const Index &corner,
                 int64_t taps);

/// Consecutive runs of output columns that share their code: some whose windows all lie inside the
/// input, or one that meets the padding. An open width is one stretch, which minds the padding at
/// run time.
struct Stretch {
  int64_t first;
  Extent count;
};

SmallVector<Stretch> stretchesOf(const Window &window, const Chunks &runs);

/// The extent that register tiles are chosen for. An open one counts as a few vectors,
/// whatever is typical, since a tile for those also serves fewer.
int64_t plannedOf(Extent extent);

enum class VectorsAlong { Channels, Columns };

/// The cycles that it takes to transpose the input and the result, if the kernels around this one
/// are likely to keep them the other way.
double relayoutCycles(Workload workload, VectorsAlong vectors);

} // namespace tenon
