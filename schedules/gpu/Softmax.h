// A softmax that is taken in parts. Each part has its own largest score, and the sum of its powers
// measured from that, and `powerOf(its largest, the largest of all)` brings those to one scale.
#pragma once

#include "schedules/emit/VectorMath.h"

namespace tenon::gpu {

/// exp(score - largest), but 0 where both are -inf: a part that is all masked adds nothing.
inline Expr powerOf(Expr score, Expr largest) {
  return vectorExpOfNegative(score - select(equal(largest, -HUGE_VAL), largest.like(0), largest));
}

} // namespace tenon::gpu
