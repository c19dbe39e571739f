// A length with only small prime factors takes Stockham's self-sorting FFT, with one kernel for
// each factor. Any other length becomes a convolution of such a length, by Bluestein's algorithm.
// So does an open length, with a power of two whose stages are a loop.
#include "compiler/onnx/routines/Fourier.h"

#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

#include <complex>
#include <numbers>

namespace tenon::onnx {
namespace {

using Signal = Complex<Tensor>;
using Points = SmallVector<Complex<Expr>, 8>;

template <typename T>
Complex<T> operator+(const Complex<T> &a, const Complex<T> &b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}

template <typename T>
Complex<T> operator-(const Complex<T> &a, const Complex<T> &b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}

template <typename T>
Complex<T> operator*(const Complex<T> &a, const Complex<T> &b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

Complex<Expr> operator*(const Complex<Expr> &a, double b) { return {a.real * b, a.imaginary * b}; }
Complex<Expr> timesMinusI(const Complex<Expr> &a) { return {a.imaginary, -a.real}; }

Signal eachPart(const Signal &x, function_ref<Tensor(const Tensor &)> change) {
  return {change(x.real), change(x.imaginary)};
}

/// exp(-2 pi i `power` / `order`).
std::complex<double> rootOfUnity(int64_t power, int64_t order) {
  double turns = static_cast<double>(power % order) / static_cast<double>(order);
  return std::polar(1.0, -2 * std::numbers::pi * turns);
}

/// A constant of one row.
Signal tabulate(Graph &graph, int64_t length, function_ref<std::complex<double>(int64_t)> element) {
  SmallVector<double> real, imaginary;
  for (int64_t index = 0; index < length; ++index) {
    std::complex<double> value = element(index);
    real.push_back(value.real());
    imaginary.push_back(value.imag());
  }
  return {unsqueeze(constant(graph, DType::Float64, real), 0),
          unsqueeze(constant(graph, DType::Float64, imaginary), 0)};
}

/// A row of `rootOfUnity(powerAt(index), order)`.
Signal rootsOfUnity(Graph &graph, Extent length, Extent order, function_ref<Expr(Expr)> powerAt) {
  Tensor angles = generate(graph, DType::Float64, {1, length}, {}, {}, [&](const Body &body) {
    auto real = [](Expr it) { return convert(it, DType::Int64, DType::Float64); };
    Expr whole = body.integer(maximum(order, 1)), power = real(powerAt(body.index(1)) % whole);
    return power / real(whole) * (-2 * std::numbers::pi);
  });
  return {map(angles, cos), map(angles, sin)};
}

/// `x` times `rootOfUnity(power, order)`.
Complex<Expr> rotate(const Complex<Expr> &x, int64_t power, int64_t order) {
  if (power == 0)
    return x;
  if (4 * power == order)
    return timesMinusI(x);
  std::complex<double> root = rootOfUnity(power, order);
  return x * Complex<Expr>{x.real.like(root.real()), x.real.like(root.imag())};
}

/// The DFT of an odd number of points. Points p and n - p share their cosines and sines.
Points oddButterfly(const Points &x) {
  int64_t n = std::ssize(x);
  Points sums, differences, y(n, x[0]);
  for (int64_t p = 1; 2 * p < n; ++p) {
    sums.push_back(x[p] + x[n - p]);
    differences.push_back(timesMinusI(x[p] - x[n - p]));
    y[0] = y[0] + sums.back();
  }
  for (int64_t k = 1; 2 * k < n; ++k) {
    Complex<Expr> even = x[0] + sums[0] * rootOfUnity(k, n).real();
    Complex<Expr> odd = differences[0] * -rootOfUnity(k, n).imag();
    for (int64_t p = 2; 2 * p < n; ++p) {
      even = even + sums[p - 1] * rootOfUnity(p * k, n).real();
      odd = odd + differences[p - 1] * -rootOfUnity(p * k, n).imag();
    }
    y[k] = even + odd;
    y[n - k] = even - odd;
  }
  return y;
}

/// The DFT of a few points, as straight-line code.
Points butterfly(const Points &x) {
  int64_t n = std::ssize(x);
  if (n % 2 == 1)
    return oddButterfly(x);
  Points halves[2], y = x;
  for (auto [index, point] : llvm::enumerate(x))
    halves[index % 2].push_back(point);
  Points even = butterfly(halves[0]), odd = butterfly(halves[1]);
  for (int64_t k = 0; k < n / 2; ++k) {
    Complex<Expr> rotated = rotate(odd[k], k, n);
    y[k] = even[k] + rotated;
    y[k + n / 2] = even[k] - rotated;
  }
  return y;
}

/// `x` is [rows, bins, sequences]: the transforms of the interleaved subsequences of each row.
/// Joins them `radix` at a time, which gives [rows, radix * bins, sequences / radix].
Signal stockhamStage(const Signal &x, int64_t radix) {
  Extent rows = x.real.extent(0), sequences = x.real.extent(2) / radix;
  int64_t bins = x.real.extent(1).fixed();
  Signal twiddles = tabulate(*x.real.graph, radix * bins, [&](int64_t index) {
    return rootOfUnity(index / bins * (index % bins), radix * bins);
  });
  Tensor tables[] = {divide(x.real, 2, radix), divide(x.imaginary, 2, radix),
                     reshape(twiddles.real, {radix, bins}),
                     reshape(twiddles.imaginary, {radix, bins})};
  // The longer axis goes innermost, in the grid and in memory, so that it fills vectors.
  bool binsInnermost = bins > sequences;
  Shape grid = binsInnermost ? Shape{rows, sequences, bins} : Shape{rows, bins, sequences};
  ResultType type{DType::Float64, binsInnermost ? Shape{rows, 2, sequences, radix, bins}
                                                : Shape{rows, 2, radix, bins, sequences}};
  Tensor y = program(grid, tables, type, [&](const Body &body) {
    Expr row = body.index(0), bin = body.index(binsInnermost ? 2 : 1);
    Expr sequence = body.index(binsInnermost ? 1 : 2);
    auto read = [&](int64_t firstTable, ArrayRef<Expr> position) {
      return Complex<Expr>{toFloat(body.read(body.tables[firstTable], position), 64),
                           toFloat(body.read(body.tables[firstTable + 1], position), 64)};
    };
    auto write = [&](Expr value, Expr part, Expr k) {
      if (binsInnermost)
        return body.write(value, body.tables[4], {row, part, sequence, k, bin});
      body.write(value, body.tables[4], {row, part, k, bin, sequence});
    };
    Points points;
    for (int64_t p = 0; p < radix; ++p) {
      Complex<Expr> point = read(0, {row, bin, body.integer(p), sequence});
      points.push_back(p == 0 || bins == 1 ? point : point * read(2, {body.integer(p), bin}));
    }
    points = butterfly(points);
    for (int64_t k = 0; k < radix; ++k) {
      write(points[k].real, body.integer(0), body.integer(k));
      write(points[k].imaginary, body.integer(1), body.integer(k));
    }
  })[0];
  y = merge(binsInnermost ? moveAxis(y, 2, 4) : y, 2, 4);
  return {pick(y, 1, 0), pick(y, 1, 1)};
}

/// Radices whose product is `length`, unless it has a prime factor too large for a butterfly.
std::optional<Integers> radicesOf(int64_t length) {
  Integers radices;
  for (int64_t radix : {8, 4, 2, 3, 5, 7, 11, 13})
    for (; length % radix == 0; length /= radix)
      radices.push_back(radix);
  return length == 1 ? std::optional(radices) : std::nullopt;
}

Signal widened(const Signal &x) {
  return eachPart(x, [](const Tensor &part) { return castTo(part, DType::Float64); });
}

Signal stockham(const Signal &x, ArrayRef<int64_t> radices) {
  Signal y = eachPart(x, [](const Tensor &part) { return unsqueeze(part, 1); });
  for (int64_t radix : radices)
    y = stockhamStage(y, radix);
  return widened(eachPart(y, [](const Tensor &part) { return pick(part, 2, 0); }));
}

/// Stockham's FFT of rows whose length is 2 to the power `stages`, which only the run tells. Each
/// point of the grid takes one row to and fro between the two halves of its result.
Signal stockhamByTwos(const Signal &x, Extent stages) {
  Extent rows = x.real.extent(0), length = x.real.extent(1), half = length / 2;
  Signal roots = rootsOfUnity(*x.real.graph, length, length, [](Expr index) { return index; });
  ResultType type{DType::Float64, {rows, 2, 2, length}};
  Tensor tables[] = {x.real, x.imaginary, roots.real, roots.imaginary};
  Tensor y = program(rows, tables, type, [&](const Body &body) {
    Expr row = body.index(0), zero = body.integer(0), one = body.integer(1);
    Value work = body.tables[4];
    auto read = [&](size_t table, Expr first, Expr second) {
      return Complex<Expr>{body.read(body.tables[table], {first, second}),
                           body.read(body.tables[table + 1], {first, second})};
    };
    auto load = [&](Expr side, Expr at) {
      return Complex<Expr>{body.read(work, {row, side, zero, at}),
                           body.read(work, {row, side, one, at})};
    };
    auto store = [&](const Complex<Expr> &point, Expr side, Expr at) {
      body.write(point.real, work, {row, side, zero, at});
      body.write(point.imaginary, work, {row, side, one, at});
    };
    Expr count = body.integer(stages);
    forEach(body, length, [&](Expr at) { store(read(0, row, at), count & 1, at); });
    forEach(body, count, [&](Expr stage) {
      Expr side = (count - stage) & 1, bins = 1 << stage;
      forEach(body, half, [&](Expr at) {
        Expr bin = at & (bins - 1), target = 2 * at - bin;
        Complex<Expr> even = load(side, at), root = read(2, zero, bin << (count - 1 - stage));
        Complex<Expr> odd = load(side, at + half) * root;
        store(even + odd, 1 - side, target);
        store(even - odd, 1 - side, target + bins);
      });
    });
  })[0];
  y = pick(y, 1, 0);
  return {pick(y, 1, 0), pick(y, 1, 1)};
}

/// Swapping the parts before and after a transform reverses its direction.
Signal swapped(const Signal &x) { return {x.imaginary, x.real}; }

/// Since 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp, between two
/// multiplications by its conjugate. `transform` takes rows of `padded`, at least 2 * length - 1.
Signal bluestein(const Signal &x, Extent padded, function_ref<Signal(const Signal &)> transform) {
  Graph &graph = *x.real.graph;
  Extent length = x.real.extent(1), spare = maximum(padded - length, 0);
  Signal chirp = rootsOfUnity(graph, length, 2 * length, [](Expr index) { return index * index; });
  // Its middle meets only the padding.
  Signal filter = rootsOfUnity(graph, padded, 2 * length, [&](Expr index) {
    Expr distance = minimum(index, padded - index);
    return -distance * distance;
  });
  Signal y = eachPart(widened(x) * chirp, [&](const Tensor &part) {
    return assumeShape(pad(part, 1, 0, spare), withExtent(part, 1, padded));
  });
  filter = eachPart(transform(filter), [&](const Tensor &part) { return part / padded; });
  y = swapped(transform(swapped(transform(y) * filter)));
  return eachPart(y, [&](const Tensor &part) { return slice(part, 1, 0, length); }) * chirp;
}

Signal transformOpenLength(const Signal &x) {
  Extent length = x.real.extent(1);
  Tensor stages = generate(*x.real.graph, DType::Int64, {}, {}, {}, [&](const Body &body) {
    Expr least = body.integer(2 * length - 1), count = body.integer(1);
    for (int64_t stage = 1; stage < 33; ++stage)
      count = select(least > int64_t{1} << stage, body.integer(stage + 1), count);
    return count;
  });
  Extent padded = sizeFrom(map(stages, [](Expr it) { return 1 << it; }), "the padded length",
                           {2, 4 * length + 2, 4 * length.typical()});
  Extent count = sizeFrom(stages, "the number of stages", {1, 33, 8});
  return bluestein(x, padded, [&](const Signal &it) { return stockhamByTwos(it, count); });
}

} // namespace

Signal fourierTransform(const Signal &x, bool inverse) {
  if (inverse)
    return swapped(fourierTransform(swapped(x), false));
  if (x.real.extent(1).isOpen())
    return transformOpenLength(x);
  int64_t length = x.real.extent(1).fixed();
  if (std::optional<Integers> radices = radicesOf(length))
    return stockham(x, *radices);
  // A power of two times a number up to 16.
  int64_t step = std::max<int64_t>(std::bit_floor<uint64_t>(length) / 4, 1);
  return bluestein(x, roundUp(2 * length - 1, step),
                   [](const Signal &it) { return fourierTransform(it, false); });
}

} // namespace tenon::onnx
