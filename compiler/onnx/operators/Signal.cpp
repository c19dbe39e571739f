// Fourier transforms, windows and mel filters.
#include "compiler/onnx/operators/Operators.h"

#include <numbers>

namespace tenon::onnx {
namespace {

using std::numbers::pi;

/// A transform is a product with a square matrix, which must stay of a modest size.
constexpr Extent longestTransform = 4096;

Extent checkLength(Extent length, Extent most) {
  require(length >= 1 && length <= most, "a length of {0} is outside [1, {1}]", length, most);
  return length;
}

/// The cosines and sines [inputs, outputs] of `sign` * 2 pi j k / `length`.
std::pair<Tensor, Tensor> twiddles(Graph &graph, Extent inputs, Extent outputs, Extent length,
                                   double sign) {
  SmallVector<double> cosines, sines;
  for (Extent step = 0; step < length; ++step) {
    double angle = sign * 2 * pi * static_cast<double>(step) / static_cast<double>(length);
    cosines.push_back(std::cos(angle));
    sines.push_back(std::sin(angle));
  }
  auto matrix = [&](ArrayRef<double> circle) {
    return generate(graph, DType::Float64, {inputs, outputs}, {},
                    constant(graph, DType::Float64, circle), [&](const Body &body) {
                      return body.read(body.tables[0], body.index(0) * body.index(1) % length);
                    });
  };
  return {matrix(cosines), matrix(sines)};
}

/// Transforms `x` [..., samples, 1 or 2]. Sums are in float64, since each has `length` terms where
/// a fast transform's has a few.
Tensor transform(const Tensor &x, Extent length, bool inverse, bool onesided) {
  checkLength(length, longestTransform);
  require(x.extent(-1) == 1 || x.extent(-1) == 2, "the last extent must be 1 or 2, but is {0}",
          x.extent(-1));
  Extent half = length / 2 + 1;
  Extent inputs = std::min(x.extent(-2), inverse && onesided ? half : length);
  Tensor signal = castTo(slice(x, -2, 0, inputs), DType::Float64);
  if (inverse && onesided) {
    // Each bin but the first and the middle one stands for its mirror image too.
    SmallVector<double> counts;
    for (Extent bin = 0; bin < inputs; ++bin)
      counts.push_back(bin == 0 || 2 * bin == length ? 1 : 2);
    signal = signal * unsqueeze(constant(*x.graph, DType::Float64, counts), 1);
  }
  auto [cosines, sines] =
      twiddles(*x.graph, inputs, onesided && !inverse ? half : length, length, inverse ? 1 : -1);
  Tensor real = matmul(pick(signal, -1, 0), cosines),
         imaginary = matmul(pick(signal, -1, 0), sines);
  if (x.extent(-1) == 2) {
    real = real - matmul(pick(signal, -1, 1), sines);
    imaginary = imaginary + matmul(pick(signal, -1, 1), cosines);
  }
  Tensor y = inverse && onesided ? unsqueeze(real, -1) : stack({real, imaginary}, -1);
  return precisionOf(x, y / static_cast<double>(inverse ? length : 1));
}

Tensor dft(const Node &node) {
  Tensor x = node.floatInput(0);
  bool inverse = node.flag("inverse"), onesided = node.flag("onesided");
  int64_t axis = node.optional(2) ? knownInteger(node.input(2))
                                  : node.integer("axis", node.opset() < 20 ? 1 : -2);
  require(x.axis(axis) != x.rank() - 1, "the last axis holds the real and imaginary parts");
  Extent length = inverse && onesided ? 2 * (x.extent(axis) - 1) : x.extent(axis);
  length = node.optional(1) ? knownInteger(node.input(1)) : length;
  return moveAxis(transform(moveAxis(x, axis, -2), length, inverse, onesided), -2, axis);
}

Tensor stft(const Node &node) {
  Tensor x = node.floatInput(0), window = node.optional(2);
  x = x.rank() == 2 ? unsqueeze(x, 2) : x;
  checkRank(x, 3, "the signal");
  Extent hop = checkLength(knownInteger(node.input(1)), limits::size);
  Extent length = node.optional(3) ? knownInteger(node.input(3))
                  : window         ? window.count()
                                   : x.extent(1);
  Extent count = (x.extent(1) - checkLength(length, x.extent(1))) / hop + 1;
  Tensor starts = unsqueeze(iota(node.graph(), count), 1) * static_cast<double>(hop);
  Tensor frames = gather(x, starts + iota(node.graph(), length), 1);
  return transform(window ? frames * reshape(window, {length, 1}) : frames, length, false,
                   node.flag("onesided", true));
}

Tensor asOutput(const Node &node, ArrayRef<double> numbers) {
  return castTo(constant(node.graph(), DType::Float64, numbers),
                dtypeOf(node.integer("output_datatype", 1)));
}

/// a - b cos(x) + c cos(2x) over one period.
Tensor cosineWindow(const Node &node, double a, double b, double c) {
  Extent size = checkLength(knownInteger(node.input(0)), limits::size);
  auto period = static_cast<double>(node.flag("periodic", true) ? size : size - 1);
  SmallVector<double> numbers;
  for (Extent index = 0; index < size; ++index) {
    double angle = 2 * pi * static_cast<double>(index) / period;
    numbers.push_back(a - b * std::cos(angle) + c * std::cos(2 * angle));
  }
  return asOutput(node, numbers);
}

Tensor hann(const Node &node) { return cosineWindow(node, 0.5, 0.5, 0); }
Tensor blackman(const Node &node) { return cosineWindow(node, 0.42, 0.5, 0.08); }

Tensor hamming(const Node &node) {
  return node.opset() < 29
             ? cosineWindow(node, 25.0 / 46, 21.0 / 46, 0)
             : cosineWindow(node, node.real("alpha", 0.54), node.real("beta", 0.46), 0);
}

/// Triangular filters, whose corners are evenly spaced in mels and then rounded down to bins.
Tensor melWeightMatrix(const Node &node) {
  Extent filters = checkLength(knownInteger(node.input(0)), longestTransform);
  Extent length = checkLength(knownInteger(node.input(1)), longestTransform), bins = length / 2 + 1;
  double rate = knownReal(node.input(2));
  double low = std::log1p(knownReal(node.input(3)) / 700),
         high = std::log1p(knownReal(node.input(4)) / 700);
  auto corner = [&](Extent index) {
    double mel = low + (high - low) * static_cast<double>(index) / static_cast<double>(filters + 2);
    return std::floor(static_cast<double>(length + 1) * 700 * std::expm1(mel) / rate);
  };
  SmallVector<double> weights;
  for (Extent filter = 0; filter < filters; ++filter) {
    double left = corner(filter), peak = corner(filter + 1), right = corner(filter + 2);
    for (Extent index = 0; index < bins; ++index) {
      auto bin = static_cast<double>(index);
      double slope = bin < peak ? (bin - left) / (peak - left) : (right - bin) / (right - peak);
      weights.push_back(bin == peak ? 1 : std::max(slope, 0.0));
    }
  }
  return swapLast(reshape(asOutput(node, weights), {filters, bins}));
}

} // namespace

Family signalOperators() {
  StringRef note = "A float64 matrix product, not a fast transform; up to 4096 points.";
  return {"Signals",
          {{"BlackmanWindow", blackman, "size"},
           {"DFT", dft, "dft_length, axis", note},
           {"HammingWindow", hamming, "size"},
           {"HannWindow", hann, "size"},
           {"MelWeightMatrix", melWeightMatrix, "all"},
           {"STFT", stft, "frame_step, frame_length", note}}};
}

} // namespace tenon::onnx
