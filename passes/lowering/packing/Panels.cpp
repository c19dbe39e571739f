// Dense weights in column panels, as they are or in Winograd's domain.
#include "passes/lowering/packing/Packers.h"

#include "ir/support/Invariant.h"

#include <bit>

namespace tenon {
namespace {

/// The bits of a value that float16 holds exactly.
uint16_t halfBits(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t magnitude = std::fabs(value) < 0x1p-14F
                           ? static_cast<uint32_t>(std::fabs(value) * 0x1p24F)
                           : ((bits & 0x7fffffff) - (112U << 23)) >> 13;
  return (bits >> 16 & 0x8000) | magnitude;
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

/// Computes G g for each group g of each filter's taps. schedules/cpu/conv/WinogradLine.cpp has the
/// matching transforms of the data.
Value packLines(const GraphBuilder &graph, const WeightMatrix &matrix, int64_t width,
                const TapGroups &groups) {
  // The finite points, each with the factor that the transform of the data leaves to the filter.
  static constexpr std::pair<double, double> points[] = {
      {0, 1},        {1, -2. / 9},   {-1, -2. / 9},  {2, 1. / 90},
      {-2, 1. / 90}, {.5, 32. / 45}, {-.5, 32. / 45}};
  auto factorOf = [&](size_t position, int64_t i) -> double {
    if (position == std::size(points))
      return i + 1 == groups.length ? 1 : 0;
    return points[position].second * std::pow(points[position].first, i);
  };
  int64_t channels = matrix.k() / groups.taps;
  std::vector<float> packed;
  std::vector<double> row;
  for (int64_t first = 0; first < matrix.n(); first += width) {
    for (int64_t position = 0; position < TapGroups::points; ++position) {
      for (int64_t k = 0; k < groups.count() * channels; ++k) {
        row.assign(width, 0);
        for (int64_t i = 0; i < groups.length; ++i) {
          int64_t tap = groups.tapOf(k / channels, i);
          double factor = factorOf(position, i);
          for (int64_t n = 0; tap < groups.taps && n < std::min(width, matrix.n() - first); ++n)
            row[n] += factor * matrix(0, tap * channels + k % channels, first + n);
        }
        packed.insert(packed.end(), row.begin(), row.end());
      }
    }
  }
  return flatConstant(graph, std::move(packed));
}

/// Computes G g G' for each filter g. The interpolation points are 0, 1, -1, then 2, -2 for a tile
/// of 4, and infinity; schedules/cpu/conv/WinogradSteps.cpp has the matching transforms of the
/// data.
Value packData(const GraphBuilder &graph, const WeightMatrix &matrix,
               const WinogradPacking &packing) {
  using Row = std::array<double, 3>;
  static constexpr Row small[] = {{1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}};
  static constexpr Row large[] = {{1. / 4, 0, 0},
                                  {-1. / 6, -1. / 6, -1. / 6},
                                  {-1. / 6, 1. / 6, -1. / 6},
                                  {1. / 24, 1. / 12, 1. / 6},
                                  {1. / 24, -1. / 12, 1. / 6},
                                  {0, 0, 1}};
  ArrayRef<Row> g = packing.tile == 2 ? ArrayRef(small) : ArrayRef(large);
  int64_t size = std::ssize(g), channels = matrix.k() / 9, width = packing.width;
  std::vector<float> packed(roundUp(matrix.n(), width) * size * size * channels);
  std::vector<Row> half(width); // one row of G g, for each filter of a panel
  for (int64_t first = 0; first < matrix.n(); first += width) {
    float *panel = packed.data() + first * size * size * channels;
    int64_t count = std::min(width, matrix.n() - first);
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t i = 0; i < size; ++i) {
        for (int64_t n = 0; n < count; ++n)
          for (int64_t x = 0; x < 3; ++x)
            half[n][x] = g[i][0] * matrix(0, x * channels + c, first + n) +
                         g[i][1] * matrix(0, (3 + x) * channels + c, first + n) +
                         g[i][2] * matrix(0, (6 + x) * channels + c, first + n);
        for (int64_t j = 0; j < size; ++j)
          for (int64_t n = 0; n < count; ++n)
            panel[((i * size + j) * channels + c) * width + n] = static_cast<float>(
                half[n][0] * g[j][0] + half[n][1] * g[j][1] + half[n][2] * g[j][2]);
      }
    }
  }
  return flatConstant(graph, std::move(packed));
}

} // namespace tenon
