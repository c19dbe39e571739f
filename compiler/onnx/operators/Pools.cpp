// Pooling.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/operators/Windows.h"

namespace tenon::onnx {
namespace {

using WindowOf = Window (*)(const Node &);

Window local(const Node &node) {
  return Window::over(node, spatialOf(node.input(0)), node.extents("kernel_shape"));
}

Window global(const Node &node) {
  ArrayRef<Extent> input = spatialOf(node.input(0));
  return Window::dense(input, Shape(input.size(), 1));
}

/// Where in `x`, counted as ONNX does, each window's first element equal to `largest` lies.
Tensor positionsOfLargest(const Tensor &x, const Tensor &largest, const Window &window,
                          bool columnMajor) {
  ArrayRef<Extent> input = spatialOf(x);
  require(*x.graph, isAtLeast(productOf(input), 1).unlessEqual(largest.count(), 0),
          "its input is empty");
  Extent taps = productOf(window.kernel);
  return generate(*x.graph, DType::Int64, largest.shape(), largest, x, [&](const Body &body) {
    Expr plane = (body.index(0) * x.extent(1) + body.index(1)) * productOf(input);
    auto look = [&](Expr step, ArrayRef<Expr> found) {
      SmallVector<Expr> position{body.index(0), body.index(1)};
      Expr tap = taps - 1 - step, flat = plane, inside = step >= 0;
      for (size_t d = 0; d < input.size(); ++d) {
        Expr offset = tap / productOf(ArrayRef(window.kernel).drop_front(d + 1)) % window.kernel[d];
        Expr wanted = body.index(d + 2) * window.strides[d] - window.leading(d);
        wanted = wanted + offset * window.dilations[d];
        position.push_back(clamp(wanted, 0, input[d] - 1));
        inside = inside & equal(wanted, position.back());
        flat =
            flat + wanted * productOf(columnMajor ? input.take_front(d) : input.drop_front(d + 1));
      }
      Expr element = body.read(body.tables[0], position);
      Expr matches = equal(element, body.inputs[0]) | isNan(element);
      return SmallVector<Expr>{select(inside & matches, flat, found[0])};
    };
    return body.loop(body.integer(0), body.integer(taps), body.integer(-1), look)[0];
  });
}

template <WindowOf windowOf>
Results maxPool(const Node &node) {
  Tensor x = node.input(0);
  Window window = windowOf(node);
  checkShape(window.kernel);
  bool columnMajor = node.flag("storage_order");
  Tensor largest = isFixed(window.kernel)
                       ? inSignedOrder(pool(Combiner::Max, inSignedOrder(x), window))
                       : reduce(Combiner::Max, x, axesBetween(2, x.rank()));
  return {largest, node.wants(1) ? positionsOfLargest(x, largest, window, columnMajor) : Tensor()};
}

/// For each window along dimension `d`, how many of its taps lie in [begin, end); or just one
/// number, if that is the same for all.
Tensor tapsInside(const Tensor &x, const Window &window, size_t d, Extent begin, Extent end) {
  Graph &graph = *x.graph;
  Extent first = -window.leading(d), last = first + (window.output[d] - 1) * window.strides[d];
  if (isSurelyAtMost(begin, first) && isSurelyAtMost(last + window.span(d), end))
    return fill(graph, x.type, {}, 1) * window.kernel[d];
  DType type = isHalf(x.type) ? DType::Float32 : x.type;
  Tensor counts = generate(graph, type, window.output[d], {}, {}, [&](const Body &body) {
    auto tapsBefore = [&](Extent position) {
      Expr distance = maximum(position - first - body.index(0) * window.strides[d], 0);
      return minimum((distance + (window.dilations[d] - 1)) / window.dilations[d],
                     window.kernel[d]);
    };
    Expr all = tapsBefore(end);
    return convert(all - tapsBefore(begin), DType::Int64, type);
  });
  bool isUniform = isKnown(counts) && counts.count() != 0 && llvm::all_equal(knownReals(counts));
  return isUniform ? slice(counts, 0, 0, 1) : counts;
}

/// Combines each window of `x`. One that spans an open extent is a reduction.
Tensor poolAny(Combiner combiner, const Tensor &x, const Window &window) {
  return isFixed(window.kernel) ? pool(combiner, x, window)
                                : reduce(combiner, x, axesBetween(2, x.rank()));
}

template <WindowOf windowOf>
Tensor averagePool(const Node &node) {
  Tensor x = node.floatInput(0);
  Window window = windowOf(node);
  bool withPadding = node.flag("count_include_pad");
  if (!isFixed(window.kernel))
    return mean(x, axesBetween(2, x.rank()));
  Tensor divisor = fill(node.graph(), x.type, {}, 1);
  for (auto [d, extent] : llvm::enumerate(spatialOf(x))) {
    Tensor counts = withPadding
                        ? tapsInside(x, window, d, -window.leading(d), extent + window.after[d])
                        : tapsInside(x, window, d, 0, extent);
    divisor = divisor * along(counts, d + 2, x.rank());
  }
  return pool(Combiner::Sum, x, window) / divisor;
}

template <WindowOf windowOf>
Tensor lpPool(const Node &node) {
  double p = node.opset() < 2 ? node.real("p", 2) : static_cast<double>(node.size("p", 2));
  Tensor powers = map(node.floatInput(0), [&](Expr x) {
    return p == 1 ? abs(x) : p == 2 ? x * x : pow(abs(x), x.like(p));
  });
  return map(poolAny(Combiner::Sum, powers, windowOf(node)), [&](Expr sum) {
    return p == 1 ? sum : p == 2 ? sqrt(sum) : pow(sum, sum.like(1 / p));
  });
}

Tensor maxUnpool(const Node &node) {
  Tensor x = node.input(0);
  Window window = Window::read(node, node.extents("kernel_shape"));
  checkRank(x, std::ssize(window.kernel) + 2, "the input");
  Shape shape(x.shape().take_front(2));
  for (auto [d, extent] : llvm::enumerate(spatialOf(x)))
    shape.push_back((extent - 1) * window.strides[d] + window.kernel[d] - window.before[d] -
                    window.after[d]);
  shape = node.extentList("output_shape", 2, shape);
  Tensor zeros = flatten(fill(node.graph(), x.type, shape, 0));
  Tensor rows =
      checkBetween(reshape(node.input(1), {1, x.count()}), 0, zeros.count() - 1, "an index");
  return reshape(scatterRows(along(zeros, 1, 3), rows, along(x, 1, 3),
                             [](Expr, Expr update) { return update; }),
                 shape);
}

} // namespace

Family poolOperators() {
  return {"Pooling",
          {{"AveragePool", averagePool<local>},
           {"GlobalAveragePool", averagePool<global>},
           {"GlobalLpPool", lpPool<global>},
           {"GlobalMaxPool", maxPool<global>},
           {"LpPool", lpPool<local>},
           {"MaxPool", maxPool<local>},
           {"MaxUnpool", maxUnpool}}};
}

} // namespace tenon::onnx
