#include "ir/weights/BlockPacking.h"

namespace tenon {

int64_t packingWidthFor(const Target &target) {
  constexpr int64_t halfWarp = 16;
  return target.device == Device::OpenClGpu ? halfWarp : target.lanes;
}

Dot blockDotFor(const Target &target, int64_t bits) {
  auto has = [&](Dot dot) {
    return costOf(dot, target, /*isUnsigned=*/true) || costOf(dot, target, /*isUnsigned=*/false);
  };
  if (has(Dot::Int8))
    return Dot::Int8;
  // With codes of 8 bits, its 16-bit sums would saturate.
  if (bits == 4 && has(Dot::Maddubs))
    return Dot::Maddubs;
  return has(Dot::Int16) ? Dot::Int16 : Dot::None;
}

} // namespace tenon
