// A convolution's filters in Winograd's domain, G g G', in column panels.
#include "passes/lowering/packing/Packers.h"

namespace tenon {
namespace {

/// One input channel's filters for one panel: [taps or transformed taps][width].
using Filters = std::vector<double>;

/// `matrix` times `filters`, which are [outer, the matrix's columns, inner].
void transform(const Coefficients &matrix, const Filters &filters, size_t inner, Filters &result) {
  size_t columns = matrix[0].size(), outer = filters.size() / (columns * inner);
  result.assign(outer * matrix.size() * inner, 0);
  double *sums = result.data();
  for (size_t i = 0; i < outer; ++i) {
    for (const std::vector<double> &row : matrix) {
      for (auto [column, factor] : llvm::enumerate(row))
        for (size_t j = 0; factor != 0 && j < inner; ++j)
          sums[j] += factor * filters[(i * columns + column) * inner + j];
      sums += inner;
    }
  }
}

std::vector<Coefficients> transformsOf(const WinogradAxis &axis) {
  std::vector<Coefficients> transforms;
  for (int64_t group = 0; group < axis.groups(); ++group)
    transforms.push_back(axis.filterTransform(group));
  return transforms;
}

} // namespace

Value packData(const GraphBuilder &graph, const WeightMatrix &matrix,
               const WinogradPacking &packing, ConvOp conv) {
  auto [vertical, horizontal] = WinogradAxis::of(conv, packing.tile);
  std::vector<Coefficients> downs = transformsOf(vertical), acrosses = transformsOf(horizontal);
  int64_t taps = vertical.taps * horizontal.taps, channels = matrix.k() / taps;
  int64_t matrices = vertical.filters() * horizontal.filters(), width = packing.width;
  int64_t depth = vertical.groups() * horizontal.groups() * channels;

  std::vector<float> packed(roundUp(matrix.n(), width) * matrices * depth);
  Filters given, half, whole;
  for (int64_t first = 0; first < matrix.n(); first += width) {
    float *panel = packed.data() + first * matrices * depth;
    given.assign(taps * width, 0);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap)
        for (int64_t n = 0; n < std::min(width, matrix.n() - first); ++n)
          given[tap * width + n] = matrix(0, tap * channels + channel, first + n);
      int64_t k = channel;
      for (const Coefficients &down : downs) {
        transform(down, given, horizontal.taps * width, half);
        for (const Coefficients &across : acrosses) {
          transform(across, half, width, whole);
          for (int64_t i = 0; i < matrices; ++i)
            std::copy_n(&whole[i * width], width, panel + (i * depth + k) * width);
          k += channels;
        }
      }
    }
  }
  return flatConstant(graph, std::move(packed));
}

} // namespace tenon
