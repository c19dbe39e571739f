#include "compiler/codegen/Reach.h"

#include "ir/Choices.h"

namespace tenon {

Reach::Reach(Value tensor) {
  if (countOf(shapeOf(tensor)) == 0)
    return;
  int64_t element = bytes = bytesOf(elementOf(tensor));
  Layout layout = *layoutOf(tensor);
  for (const Factors &factors : layout.dimensions) {
    for (Factor factor : factors) {
      int64_t span = (factor.extent - 1) * factor.stride * element;
      lead += std::max<int64_t>(-span, 0);
      bytes += std::abs(span);
    }
  }
}

} // namespace tenon
