// Whether a matmul's weight may be added to itself, one part to another, without losing accuracy.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// On a matmul whose weight is finite, and has rows of like magnitudes and columns of like
/// magnitudes.
inline constexpr llvm::StringLiteral wellScaledAttr = "tenon.even_weight";

/// The most by which like magnitudes differ, as a factor.
inline constexpr float wellScaledRatio = 32;

} // namespace tenon
