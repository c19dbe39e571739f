// What a GEMM does differently when its operands are bytes. Its K is then counted in steps of a dot
// product, each of which takes several values of a row of A, and as many of each column of B.
//
// A is read where it lies, a word at a time. K is cut into runs that are adjacent in memory, and a
// run's last word may reach past its end, where B has zeros.
#pragma once

#include "schedules/cpu/gemm/GemmBlock.h"

namespace tenon {

/// Whether a product of bytes can be computed with `dot`.
bool canUse(Workload workload, Dot dot);

/// `problem`, whose K is in runs of `run` bytes, in steps of `dot`.
GemmProblem inSteps(GemmProblem problem, Operation *op, Dot dot, Extent run);

/// Whether a matmul is sure to copy its A, whatever the layout.
bool alwaysStagesA(const GemmProblem &problem);

/// A matmul's `a`, or a copy of some of its row tiles if the dot product cannot read it as it is.
Buffer inWords(Kernel &kernel, const GemmPlan &plan, const Buffer &a, const Range &rowTiles);

/// Copies `columns` of `b`, which is [K, N], to `panel` as a `DotPacking` would lay them out.
void stageWords(Kernel &kernel, const GemmPlan &plan, const Buffer &b, const Index &columns,
                const Buffer &panel);

} // namespace tenon
