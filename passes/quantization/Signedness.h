// Moves bytes between the signed and the unsigned range. Flipping the top bit adds or takes 128, so
// with a zero point that moves as much, they stand for the same numbers.
#pragma once

#include "passes/quantization/Quantized.h"

namespace tenon {

/// `bytes` with the top bit flipped. Where it can, this has their producer write them so, and has
/// every `tenon.dequantize` of them read that, so that no second tensor is kept.
Value flipped(const GraphBuilder &graph, Value bytes);

/// The same numbers as `x`, which has bytes.
Quantized withSignedness(const GraphBuilder &graph, const Quantized &x, bool isUnsigned);

} // namespace tenon
