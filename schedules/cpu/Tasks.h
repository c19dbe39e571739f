// Deals a grid of pieces of work to a kernel's tasks, for the algorithms that have one knob for it.
#pragma once

#include "schedules/Knobs.h"
#include "schedules/emit/Kernel.h"

namespace tenon {

/// The values of that knob.
KnobValues taskCounts();

/// Its default, for `cycles` of work in all.
int64_t defaultTasks(const Target &target, double cycles);

/// Cuts `grid`, in row-major order, into at most `tasks` even shares, and loops over this task's.
void forEachInTask(Kernel &kernel, int64_t tasks, ArrayRef<Extent> grid,
                   function_ref<void(const Point &)> body);

/// Emits `body` for piece `number` of an extent that is cut into pieces of `size`. The count that
/// it gets is known at compile time if the extent is fixed.
void inPiece(const Emitter &emitter, Extent extent, int64_t size, const Index &number,
             function_ref<void(const Index &start, const Index &count)> body);

} // namespace tenon
