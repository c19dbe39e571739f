// A softmax that is computed in parts. Each part has its own largest score, and its own sum of
// exp(score - largest). To merge the parts, each sum is multiplied by
// `shiftedExp(the part's largest, the largest of all)`.
#pragma once

#include "schedules/emit/VectorMath.h"

namespace tenon::gpu {

/// exp(score - largest), but 0 where both are -inf: a part that is all masked adds nothing.
inline Expr shiftedExp(Expr score, Expr largest) {
  return vectorExpOfNegative(score - select(equal(largest, -HUGE_VAL), largest.like(0), largest));
}

} // namespace tenon::gpu
