// Dense weights in column panels.
#include "passes/lowering/packing/Packers.h"

#include "ir/support/Invariant.h"
#include "ir/weights/ExactHalves.h"

#include <bit>

namespace tenon {
namespace {

/// The bits of a value that float16 holds exactly, which may be an infinity or a NaN.
uint16_t halfBits(float value) {
  constexpr uint16_t sign = 0x8000, infinity = 0x7c00, nan = 0x7e00;
  if (std::isfinite(value))
    return unwrap(asFloat16(value));
  return (std::signbit(value) ? sign : 0) | (std::isnan(value) ? nan : infinity);
}

template <typename Encode>
Value packPanels(const GraphBuilder &graph, const WeightMatrix &matrix, const PanelPacking &packing,
                 Encode encode) {
  int64_t columns = matrix.n() / packing.groups;
  std::vector<decltype(encode(0.0F))> packed(matrix.batch() * packing.groups * matrix.k() *
                                             roundUp(columns, packing.width));
  auto *row = packed.data();
  for (int64_t b = 0; b < matrix.batch(); ++b)
    for (int64_t group = 0; group < packing.groups; ++group)
      for (int64_t first = 0; first < columns; first += packing.width)
        for (int64_t k = 0; k < matrix.k(); ++k, row += packing.width)
          for (int64_t n = 0; n < std::min(packing.width, columns - first); ++n)
            row[n] = encode(matrix(b, k, group * columns + first + n));
  return flatConstant(graph, std::move(packed));
}

} // namespace

Value packData(const GraphBuilder &graph, const WeightMatrix &matrix, const PanelPacking &packing) {
  switch (packing.narrowing.storage) {
  case Storage::Float32:
    return packPanels(graph, matrix, packing, [](float value) { return value; });
  case Storage::Float16:
    return packPanels(graph, matrix, packing, halfBits);
  case Storage::BFloat16:
    return packPanels(graph, matrix, packing, [](float value) {
      return static_cast<uint16_t>(std::bit_cast<uint32_t>(value) >> 16);
    });
  case Storage::Int8:
    return packPanels(graph, matrix, packing, [&](float value) {
      return static_cast<int8_t>(static_cast<int64_t>(value) - packing.narrowing.bias);
    });
  }
  reportBug("a weight has an unknown storage");
}

} // namespace tenon
