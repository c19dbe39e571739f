#include "runtime/opencl/Segments.h"

#include <algorithm>

namespace tenon::runtime::opencl {

std::vector<ByteRange> cutIntoSegments(std::vector<ByteRange> used, size_t limit) {
  std::erase_if(used, [](ByteRange range) { return range.size() == 0; });
  std::ranges::sort(used, {}, &ByteRange::begin);
  std::vector<ByteRange> clusters;
  for (ByteRange range : used) {
    if (!clusters.empty() && range.begin < clusters.back().end)
      clusters.back().end = std::max(clusters.back().end, range.end);
    else
      clusters.push_back(range);
  }

  std::vector<ByteRange> segments;
  for (ByteRange cluster : clusters) {
    if (!segments.empty() && cluster.end - segments.back().begin <= limit)
      segments.back().end = cluster.end;
    else
      segments.push_back({cluster.begin / segmentAlignment * segmentAlignment, cluster.end});
  }
  return segments;
}

size_t findSegment(const std::vector<ByteRange> &segments, size_t offset) {
  // Alignment can make a segment begin inside the one before, but the ends tell them apart.
  auto found = std::ranges::upper_bound(segments, offset, {}, &ByteRange::end);
  return found == segments.end() || offset < found->begin ? segments.size()
                                                          : found - segments.begin();
}

} // namespace tenon::runtime::opencl
