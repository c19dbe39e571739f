// Fourier transforms, windows and mel filters.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/tensors/Fourier.h"

#include <numbers>

namespace tenon::onnx {
namespace {

using std::numbers::pi;

int64_t checkLength(int64_t length, Extent most) {
  require(length >= 1 && length <= most, "a length of {0} is outside [1, {1}]", length, most);
  return length;
}

/// The first half of a real signal's spectrum, weighted so that the real part of its inverse
/// transform is the signal: each bin but the first and the middle one stands for its mirror too.
Tensor withMirrorBins(const Tensor &spectrum, int64_t length) {
  SmallVector<double> counts;
  for (int64_t bin = 0; bin < spectrum.extent(1); ++bin)
    counts.push_back(bin == 0 || 2 * bin == length ? 1 : 2);
  return spectrum * along(constant(*spectrum.graph, spectrum.type, counts), 1, 3);
}

/// Transforms `x` [..., samples, 1 or 2], cut or padded to `length` samples.
Tensor transform(const Tensor &x, int64_t length, bool inverse, bool onesided) {
  checkLength(length, limits::size);
  require(x.extent(-1) == 1 || x.extent(-1) == 2, "the last extent must be 1 or 2, but is {0}",
          x.extent(-1));
  int64_t half = length / 2 + 1;
  bool givesReal = inverse && onesided;
  Tensor rows = merge(x, 0, x.rank() - 2);
  rows = slice(rows, 1, 0, minimum(rows.extent(1), givesReal ? half : length));
  if (givesReal)
    rows = withMirrorBins(rows, length);
  rows = pad(rows, 1, 0, length - rows.extent(1));
  Tensor real = pick(rows, 2, 0);
  Tensor imaginary = x.extent(-1) == 2 ? pick(rows, 2, 1) : fill(*x.graph, x.type, real.shape(), 0);

  Complex<Tensor> spectrum = fourierTransform({real, imaginary}, inverse);
  auto finish = [&](const Tensor &part) {
    Tensor kept = slice(part, 1, 0, onesided && !inverse ? half : length);
    return precisionOf(x, kept * (inverse ? 1 / static_cast<double>(length) : 1));
  };
  Tensor y = givesReal ? unsqueeze(finish(spectrum.real), 2)
                       : stack({finish(spectrum.real), finish(spectrum.imaginary)}, 2);
  return regroup(y, 0, 1, x.shape().drop_back(2));
}

Tensor dft(const Node &node) {
  Tensor x = node.floatInput(0);
  bool inverse = node.flag("inverse"), onesided = node.flag("onesided");
  int64_t axis = node.optional(2) ? knownInteger(node.input(2))
                                  : node.integer("axis", node.opset() < 20 ? 1 : -2);
  require(x.axis(axis) != x.rank() - 1, "the last axis holds the real and imaginary parts");
  Extent length = inverse && onesided ? 2 * (x.extent(axis) - 1) : x.extent(axis);
  length = node.optional(1) ? knownInteger(node.input(1)) : length;
  return moveAxis(transform(moveAxis(x, axis, -2), length.fixed(), inverse, onesided), -2, axis);
}

Tensor stft(const Node &node) {
  Tensor x = node.floatInput(0), window = node.optional(2);
  x = x.rank() == 2 ? unsqueeze(x, 2) : x;
  checkRank(x, 3, "the signal");
  int64_t hop = checkLength(knownInteger(node.input(1)), limits::size);
  int64_t length = node.optional(3) ? knownInteger(node.input(3))
                   : window         ? window.count().fixed()
                                    : x.extent(1).fixed();
  Extent count = (x.extent(1) - checkLength(length, x.extent(1))) / hop + 1;
  Shape shape{x.extent(0), count, length, x.extent(2)};
  Tensor frames = generate(node.graph(), x.type, shape, {}, x, [&](const Body &body) {
    Expr sample = body.index(1) * hop + body.index(2);
    return body.read(body.tables[0], {body.index(0), sample, body.index(3)});
  });
  return transform(window ? frames * reshape(window, {length, 1}) : frames, length, false,
                   node.flag("onesided", true));
}

Tensor asOutput(const Node &node, ArrayRef<double> numbers) {
  return castTo(constant(node.graph(), DType::Float64, numbers),
                dtypeOf(node.integer("output_datatype", 1)));
}

/// a - b cos(x) + c cos(2x) over one period.
Tensor cosineWindow(const Node &node, double a, double b, double c) {
  int64_t size = checkLength(knownInteger(node.input(0)), limits::size);
  auto period = static_cast<double>(node.flag("periodic", true) ? size : size - 1);
  SmallVector<double> numbers;
  for (int64_t index = 0; index < size; ++index) {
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
  int64_t length = checkLength(knownInteger(node.input(1)), limits::size), bins = length / 2 + 1;
  int64_t filters = checkLength(knownInteger(node.input(0)), limits::size / bins);
  double rate = knownReal(node.input(2));
  double low = std::log1p(knownReal(node.input(3)) / 700),
         high = std::log1p(knownReal(node.input(4)) / 700);
  auto corner = [&](int64_t index) {
    double mel = low + (high - low) * static_cast<double>(index) / static_cast<double>(filters + 2);
    return std::floor(static_cast<double>(length + 1) * 700 * std::expm1(mel) / rate);
  };
  SmallVector<double> weights;
  for (int64_t filter = 0; filter < filters; ++filter) {
    double left = corner(filter), peak = corner(filter + 1), right = corner(filter + 2);
    for (int64_t index = 0; index < bins; ++index) {
      auto bin = static_cast<double>(index);
      double slope = bin < peak ? (bin - left) / (peak - left) : (right - bin) / (right - peak);
      weights.push_back(bin == peak ? 1 : std::max(slope, 0.0));
    }
  }
  return swapLast(reshape(asOutput(node, weights), {filters, bins}));
}

} // namespace

Family signalOperators() {
  StringRef note = "An FFT of any length, computed in float64.";
  return {"Signals",
          {{"BlackmanWindow", blackman, "size"},
           {"DFT", dft, "dft_length, axis", note},
           {"HammingWindow", hamming, "size"},
           {"HannWindow", hann, "size"},
           {"MelWeightMatrix", melWeightMatrix, "all"},
           {"STFT", stft, "frame_step, frame_length", note}}};
}

} // namespace tenon::onnx
