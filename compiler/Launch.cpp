#include "compiler/Launch.h"

#include "compiler/WeightPool.h"
#include "ir/Choices.h"
#include "ir/support/Invariant.h"

namespace tenon {
namespace {

Argument locate(Value tensor, WeightPool &weights) {
  int64_t offset = (unwrap(layoutOf(tensor)).offset * bytesOf(elementOf(tensor))).fixed();
  ByteRange range = byteRangeOf(tensor);
  if (auto weight = rootOf(tensor).getDefiningOp<ConstantOp>())
    return {BufferKind::Weights, 0, static_cast<int64_t>(weights.offsetOf(weight)) + offset, range};
  Place place = placeOf(tensor);
  if (place.space == MemorySpace::Arena)
    return {BufferKind::Arena, 0, (place.position + offset).fixed(), range};
  BufferKind port = place.space == MemorySpace::Input ? BufferKind::Input : BufferKind::Output;
  return {port, place.position.fixed(), offset, range};
}

} // namespace

SmallVector<Argument, 4> locateArguments(Operation *kernel, WeightPool &weights) {
  SmallVector<Argument, 4> arguments;
  for (Value tensor : argumentsOf(kernel))
    arguments.push_back(locate(tensor, weights));
  return arguments;
}

} // namespace tenon
