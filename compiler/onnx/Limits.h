// How large a model may be. Each limit is far above what real models need, and is there so that a
// damaged one is refused quickly. docs/formats.md lists them.
#pragma once

#include <cstdint>

namespace tenon::onnx::limits {

/// Nodes, counting each call of a function and each step of a loop anew.
inline constexpr int64_t nodes = 250'000;

/// The ops that nodes become, scalar ones too, and their operands.
inline constexpr int64_t primitives = int64_t{1} << 23;

/// Views of one another, with no kernel between. Passes follow each back to its root.
inline constexpr int64_t views = 1024;

/// Steps of one loop or recurrent layer, and pieces of one sequence.
inline constexpr int64_t steps = 4096;

/// Subgraphs and function calls inside one another.
inline constexpr int64_t nesting = 24;

inline constexpr int64_t rank = 16;
inline constexpr int64_t elements = int64_t{1} << 34;

/// A window's size, stride, dilation or padding, a count of heads or groups, a resized extent.
inline constexpr int64_t size = int64_t{1} << 24;

/// Scalar ops and bytes spent on the tensors that decide shapes, and on operators' own tables.
inline constexpr int64_t foldingWork = int64_t{1} << 31;
inline constexpr int64_t foldingBytes = int64_t{1} << 30;

/// Sparse tensors are made dense: to this many bytes in all, and `sparseRatio` for each one stored.
inline constexpr int64_t sparseBytes = int64_t{1} << 30;
inline constexpr int64_t sparseRatio = 1000;

} // namespace tenon::onnx::limits
