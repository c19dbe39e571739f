// How large a model may be. Each limit is far above what real models need, and is there so that a
// damaged one is refused quickly. docs/operators.md lists them.
#pragma once

#include <cstdint>

namespace tenon::onnx::limits {

/// Nodes, counting each call of a function and each step of a loop anew.
inline constexpr int64_t nodes = 250'000;

/// Steps of one loop or recurrent layer, and pieces of one sequence.
inline constexpr int64_t steps = 4096;

/// Subgraphs and function calls inside one another.
inline constexpr int64_t nesting = 24;

inline constexpr int64_t rank = 16;
inline constexpr int64_t elements = int64_t{1} << 34;

/// A window's size, stride, dilation or padding, a count of heads or groups, a resized extent.
inline constexpr int64_t size = int64_t{1} << 24;

/// Scalar ops and bytes spent on computing the tensors that decide shapes.
inline constexpr int64_t foldingWork = int64_t{1} << 31;
inline constexpr int64_t foldingBytes = int64_t{1} << 30;

} // namespace tenon::onnx::limits
