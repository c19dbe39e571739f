#include "compiler/codegen/ByteRange.h"

#include "ir/Choices.h"
#include "ir/HalfStorage.h"
#include "ir/extents/LargeSizes.h"
#include "ir/support/Invariant.h"

namespace tenon {

ByteRange byteRangeOf(Value tensor) {
  if (productOf(shapeOf(tensor)) == 0)
    return {};
  int64_t elementBytes = storedBytesOf(tensor);
  ByteRange range{.bytes = elementBytes};
  Layout layout = unwrap(layoutOf(tensor));
  for (const Factors &factors : layout.dimensions) {
    for (Factor factor : factors) {
      Extent span = factor.reach() * elementBytes;
      // The sign of a stride is that of a slice's step, and so the same at every size.
      bool isBackwards = atLargeSizes(factor.stride) < 0;
      range.firstElement -= isBackwards ? span : 0;
      range.bytes += isBackwards ? -span : span;
    }
  }
  return range;
}

} // namespace tenon
