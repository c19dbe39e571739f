// Fourier transforms, windows and mel filters.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/routines/Fourier.h"

#include <numbers>

namespace tenon::onnx {
namespace {

using std::numbers::pi;

Extent checkLength(Graph &graph, Extent length, Extent most = limits::size) {
  require(graph, isBetween(length, 1, length.isOpen() && most == limits::size ? unbounded : most),
          "a length of {0} is outside [1, {1}]", length, most);
  return length;
}

/// The length that the scalar `x` holds.
Extent lengthFrom(const Tensor &x, Extent most = limits::size) {
  if (isKnown(x))
    return checkLength(*x.graph, knownInteger(x), most);
  return sizeFrom(x, "a length", {1, most});
}

/// The first half of a real signal's spectrum, weighted so that the real part of its inverse
/// transform is the signal: each bin but the first and the middle one stands for its mirror too.
Tensor withMirrorBins(const Tensor &spectrum, Extent length) {
  Tensor bins = along(iota(*spectrum.graph, spectrum.extent(1)), 1, 3);
  return mapTo(spectrum.type, {spectrum, bins}, [&](ArrayRef<Expr> it) {
    Expr isFirst = equal(it[1], 0), isAlone = isFirst | equal(2 * it[1], length);
    return select(isAlone, it[0], 2 * it[0]);
  });
}

/// Transforms `x` [..., samples, 1 or 2], cut or padded to `length` samples.
Tensor transform(const Tensor &x, Extent length, bool inverse, bool onesided) {
  checkLength(*x.graph, length);
  int64_t parts = fixedSize(*x.graph, x.extent(-1), "the last extent");
  require(parts == 1 || parts == 2, "the last extent must be 1 or 2, but is {0}", parts);
  Extent half = length / 2 + 1;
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
    return precisionOf(x, inverse ? kept / length : kept);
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
  length = node.optional(1) ? lengthFrom(node.input(1)) : length;
  return moveAxis(transform(moveAxis(x, axis, -2), length, inverse, onesided), -2, axis);
}

Tensor stft(const Node &node) {
  Tensor x = node.floatInput(0), window = node.optional(2);
  x = x.rank() == 2 ? unsqueeze(x, 2) : x;
  checkRank(x, 3, "the signal");
  Extent hop = lengthFrom(node.input(1));
  Extent length = window ? window.count() : x.extent(1);
  if (Tensor given = node.optional(3)) {
    Extent stated = lengthFrom(given);
    length =
        window ? simplerOf(conform(flatten(window), stated, "the window").count(), length) : stated;
  }
  Extent count = (x.extent(1) - checkLength(node.graph(), length, x.extent(1))) / hop + 1;
  Shape shape{x.extent(0), count, length, x.extent(2)};
  Tensor frames = generate(node.graph(), x.type, shape, {}, x, [&](const Body &body) {
    Expr sample = body.index(1) * hop + body.index(2);
    return body.read(body.tables[0], {body.index(0), sample, body.index(3)});
  });
  return transform(window ? frames * reshape(window, {length, 1}) : frames, length, false,
                   node.flag("onesided", true));
}

Tensor asOutput(const Node &node, const Tensor &x) {
  return castTo(x, dtypeOf(node.integer("output_datatype", 1)));
}

/// 0, 1, ... as float64.
Tensor counting(Graph &graph, Extent count) { return castTo(iota(graph, count), DType::Float64); }

/// a - b cos(x) + c cos(2x) over one period.
Tensor cosineWindow(const Node &node, double a, double b, double c) {
  Extent size = lengthFrom(node.input(0)), period = node.flag("periodic", true) ? size : size - 1;
  return asOutput(node, map(counting(node.graph(), size), [&](Expr index) {
                    Expr angle = 2 * pi * index / period, first = a - b * cos(angle);
                    return first + c * cos(2 * angle);
                  }));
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
  Graph &graph = node.graph();
  Extent length = lengthFrom(node.input(1)), bins = length / 2 + 1;
  Extent filters = lengthFrom(node.input(0), limits::size / bins.lowest());
  auto real = [&](size_t input) { return castTo(reshape(node.input(input), {}), DType::Float64); };
  Tensor low = map(real(3) / 700.0, log1p), high = map(real(4) / 700.0, log1p);
  Tensor mels = low + (high - low) * counting(graph, filters + 2) / (filters + 2);
  Tensor corners = map(map(mels, expm1) * (700 * (length + 1)) / real(2), floor);
  auto corner = [&](int64_t first) { return slice(corners, 0, first, filters); };
  Tensor operands[] = {unsqueeze(counting(graph, bins), 1), corner(0), corner(1), corner(2)};
  return asOutput(node, mapTo(DType::Float64, operands, [](ArrayRef<Expr> it) {
                    Expr bin = it[0], left = it[1], peak = it[2], right = it[3],
                         isRising = bin < peak;
                    Expr foot = select(isRising, left, right), height = bin - foot;
                    Expr slope = maximum(height / (peak - foot), 0), isPeak = equal(bin, peak);
                    Expr isInside = bin > left;
                    isInside = isInside & (bin < right);
                    return select(isPeak, bin.like(1), select(isInside, slope, bin.like(0)));
                  }));
}

} // namespace

Family signalOperators() {
  StringRef note = "An FFT of any length, computed in float64.";
  return {"Signals",
          {{"BlackmanWindow", blackman},
           {"DFT", dft, "axis", note},
           {"HammingWindow", hamming},
           {"HannWindow", hann},
           {"MelWeightMatrix", melWeightMatrix},
           {"STFT", stft, "", note}}};
}

} // namespace tenon::onnx
