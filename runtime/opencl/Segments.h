// A device limits the size of one buffer, often to a quarter of its memory. So the weights and the
// arena are cut, between the ranges that kernels use, into segments that each get a buffer.
#pragma once

#include "runtime/file/Manifest.h"

namespace tenon::runtime::opencl {

/// Offsets keep their alignment up to this.
inline constexpr size_t segmentAlignment = 256;

/// Ascending segments such that ranges that overlap lie in the same one. A segment exceeds `limit`
/// only if such ranges leave no choice.
std::vector<ByteRange> cutIntoSegments(std::vector<ByteRange> used, size_t limit);

/// The segment that holds the used range which starts at `offset`, or the count of segments if
/// that byte is in none.
size_t findSegment(const std::vector<ByteRange> &segments, size_t offset);

} // namespace tenon::runtime::opencl
