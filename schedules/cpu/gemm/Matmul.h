// A matmul as a GEMM, for the algorithms that compute dense ones.
#pragma once

#include "schedules/cpu/gemm/Gemm.h"

namespace tenon {

GemmProblem matmulProblemOf(Operation *matmul);

/// The result in the plan's blocks of columns, and a weight packed in its panels.
LayoutPreferences matmulPreferences(Workload workload, const GemmPlan &plan);

} // namespace tenon
