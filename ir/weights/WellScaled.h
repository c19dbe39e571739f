// Whether Strassen's algorithm is accurate on a matmul's weight. It adds one quarter of the weight
// to another, so small rows or columns would be lost in the rounding of large ones.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// On a matmul whose weight is well scaled: it is finite, its rows have similar 1-norms, and so do
/// its columns.
inline constexpr llvm::StringLiteral wellScaledAttr = "tenon.well_scaled";

/// The largest ratio between two norms that count as similar.
inline constexpr float wellScaledRatio = 32;

} // namespace tenon
