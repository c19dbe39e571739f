#include "ir/weights/WinogradAxis.h"

namespace tenon {
namespace {

constexpr double finitePoints[] = {0, 1, -1, 2, -2, 0.5, -0.5};

/// In two dimensions the rounding errors of the axes multiply, so each may have fewer points.
constexpr int64_t mostPointsInLine = 8, mostPointsInPlane = 6;

/// The product of (x - p) over the first `count` points p but for number `without`, lowest power
/// first. For the point 0 it has the sign that makes it positive there.
std::vector<double> vanishingAt(int64_t count, int64_t without) {
  std::vector<double> product{1};
  for (int64_t i = 0; i < count; ++i) {
    if (i == without)
      continue;
    product.insert(product.begin(), 0);
    for (size_t power = 0; power + 1 < product.size(); ++power)
      product[power] -= finitePoints[i] * product[power + 1];
  }
  if (without == 0 && product[0] < 0)
    llvm::transform(product, product.begin(), std::negate());
  return product;
}

/// What that polynomial is at the point that it leaves out.
double denominatorOf(int64_t count, int64_t point) {
  std::vector<double> polynomial = vanishingAt(count, point);
  double value = 0;
  for (double coefficient : llvm::reverse(polynomial))
    value = value * finitePoints[point] + coefficient;
  return value;
}

/// A whole patch also has the point at infinity. A shorter one has only the first points.
int64_t finitePointsOf(const WinogradAxis &axis, int64_t outputs) {
  return std::min(outputs + axis.length - 1, axis.points() - 1);
}

Coefficients zeros(int64_t rows, int64_t columns) {
  Coefficients matrix(rows, std::vector<double>(columns));
  return matrix;
}

} // namespace

std::array<WinogradAxis, 2> WinogradAxis::of(ConvOp conv, int64_t tile) {
  ArrayRef<int64_t> taps = fixed(shapeOf(conv.getWeight()).drop_front(2));
  ArrayRef<int64_t> strides = conv.getStrides();
  if (taps.size() == 1)
    return {{{1, 1, tile, mostPointsInLine}, {taps[0], strides[0], tile, mostPointsInLine}}};
  return {{{taps[0], strides[0], tile, mostPointsInPlane},
           {taps[1], strides[1], tile, mostPointsInPlane}}};
}

WinogradAxis::WinogradAxis(int64_t taps, int64_t stride, int64_t wantedTile, int64_t mostPoints)
    : taps(taps), stride(stride), tile(taps > stride ? wantedTile : 1),
      hasLoneTap(taps == 3 && stride == 2), phases(hasLoneTap ? 1 : std::min(taps, stride)),
      parts(ceilDiv(ceilDiv(taps, stride), mostPoints + 1 - tile)),
      length(ceilDiv(ceilDiv(taps, stride), parts)) {}

bool WinogradAxis::uses(int64_t position, int64_t outputs) const {
  return position < points() ? position < outputs + length - 1 : position - points() < outputs;
}

Coefficients WinogradAxis::filterTransform(int64_t group) const {
  Coefficients matrix = zeros(filters(), taps);
  int64_t finite = points() - 1;
  for (int64_t i = 0, tap = firstTapOf(group); i < length && tap < taps; ++i, tap += stride) {
    for (int64_t point = 0; point < finite; ++point)
      matrix[point][tap] = std::pow(finitePoints[point], i) / denominatorOf(finite, point);
    matrix[finite][tap] = i + 1 == length ? 1 : 0;
  }
  if (hasLoneTap)
    matrix[points()][1] = 1;
  return matrix;
}

Coefficients WinogradAxis::dataTransform(int64_t outputs) const {
  Coefficients matrix = zeros(positions(), (points() - 1) * stride + 1);
  for (int64_t point = 0; point < outputs + length - 1; ++point) {
    std::vector<double> row = vanishingAt(finitePointsOf(*this, outputs), point);
    for (auto [power, coefficient] : llvm::enumerate(row))
      matrix[point][power * stride] = coefficient;
  }
  for (int64_t output = 0; hasLoneTap && output < outputs; ++output)
    matrix[points() + output][output * stride + 1] = 1;
  return matrix;
}

Coefficients WinogradAxis::resultTransform(int64_t outputs) const {
  Coefficients matrix = zeros(outputs, positions());
  int64_t finite = finitePointsOf(*this, outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    // The filters were divided for a whole patch.
    for (int64_t point = 0; point < finite; ++point)
      matrix[output][point] = std::pow(finitePoints[point], output) *
                              denominatorOf(points() - 1, point) / denominatorOf(finite, point);
    if (hasLoneTap)
      matrix[output][points() + output] = 1;
  }
  if (outputs == tile)
    matrix.back()[points() - 1] = 1;
  return matrix;
}

} // namespace tenon
