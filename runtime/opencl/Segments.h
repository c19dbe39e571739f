// A device limits the size of one buffer, often to a quarter of its memory. So the weights and the
// arena are cut, between the ranges that kernels use, into segments that each get a buffer.
#pragma once

#include <cstddef>
#include <vector>

namespace tenon::runtime::opencl {

struct ByteRange {
  size_t begin, end;

  size_t size() const { return end - begin; }
  bool operator==(const ByteRange &) const = default;
};

/// Offsets keep their alignment up to this.
inline constexpr size_t segmentAlignment = 256;

/// Ascending segments such that ranges that overlap lie in the same one. A segment exceeds `limit`
/// only if such ranges leave no choice.
std::vector<ByteRange> cutIntoSegments(std::vector<ByteRange> used, size_t limit);

/// The segment for a range that was among those used, and is not empty.
size_t findSegment(const std::vector<ByteRange> &segments, ByteRange range);

} // namespace tenon::runtime::opencl
