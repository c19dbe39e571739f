#include "compiler/Launch.h"

#include "compiler/WeightPool.h"
#include "ir/Choices.h"
#include "ir/HalfStorage.h"
#include "ir/Places.h"
#include "ir/support/Invariant.h"

namespace tenon {

Argument locate(Value tensor, WeightPool &weights) {
  Extent offset = unwrap(layoutOf(tensor)).offset * storedBytesOf(tensor);
  ByteRange range = byteRangeOf(tensor);
  if (auto weight = rootOf(tensor).getDefiningOp<ConstantOp>())
    return {BufferKind::Weights, 0, static_cast<int64_t>(weights.offsetOf(weight)) + offset, range,
            tensor};
  Place place = placeOf(tensor);
  if (place.space == MemorySpace::Arena)
    return {BufferKind::Arena, arenaNumberOf(tensor), place.position + offset, range, tensor};
  BufferKind port = place.space == MemorySpace::Input ? BufferKind::Input : BufferKind::Output;
  return {port, place.position.fixed(), offset, range, tensor};
}

SmallVector<Argument, 4> locateArguments(Operation *kernel, WeightPool &weights) {
  SmallVector<Argument, 4> arguments;
  for (Value tensor : argumentsOf(kernel))
    arguments.push_back(locate(tensor, weights));
  return arguments;
}

} // namespace tenon
