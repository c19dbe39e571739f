#include "compiler/codegen/ByteRange.h"

#include "ir/Choices.h"
#include "ir/support/Invariant.h"

namespace tenon {

ByteRange byteRangeOf(Value tensor) {
  if (countOf(shapeOf(tensor)) == 0)
    return {};
  int64_t elementBytes = bytesOf(elementOf(tensor));
  ByteRange range{.bytes = elementBytes};
  Layout layout = unwrap(layoutOf(tensor));
  for (const Factors &factors : layout.dimensions) {
    for (Factor factor : factors) {
      int64_t span = (factor.reach() * elementBytes).fixed();
      range.firstElement += std::max<int64_t>(-span, 0);
      range.bytes += std::abs(span);
    }
  }
  return range;
}

} // namespace tenon
