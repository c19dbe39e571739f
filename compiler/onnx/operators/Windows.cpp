#include "compiler/onnx/operators/Windows.h"

#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/tensors/Computes.h"

namespace tenon::onnx {
namespace {

void checkSizes(StringRef name, ArrayRef<int64_t> sizes, size_t count, int64_t least) {
  auto fits = [&](int64_t size) { return size >= least && size <= limits::size; };
  if (sizes.size() != count || !llvm::all_of(sizes, fits))
    refuse("'{0}' is {1}, but must be {2} numbers from {3} to {4}", name, toString(sizes), count,
           least, limits::size);
}

} // namespace

Window Window::read(const Node &node, ArrayRef<Extent> kernel) {
  size_t rank = kernel.size();
  auto sizes = [&](StringRef name, size_t count, int64_t least) {
    Integers given = node.integers(name, Integers());
    if (given.empty())
      given.assign(count, least);
    checkSizes(name, given, count, least);
    return given;
  };
  Integers pads = sizes("pads", 2 * rank, 0);
  Shape stated = node.extents("kernel_shape", Shape(kernel));
  const char *mismatch = "'kernel_shape' is {0}, but the weight's is {1}";
  if (stated.size() != rank)
    refuse(mismatch, toString(stated), toString(kernel));
  for (auto [a, b] : llvm::zip(stated, kernel)) {
    require(node.graph(), isEqual(b, a), mismatch, stated, kernel);
    if (a.isOpen())
      require(node.graph(), isAtLeast(a, 1), "a window of {0} is empty", kernel);
  }
  if (isFixed(kernel))
    checkSizes("kernel_shape", fixed(kernel), rank, 1);
  return {Shape(kernel), sizes("strides", rank, 1), sizes("dilations", rank, 1),
          Integers(ArrayRef(pads).take_front(rank)), Integers(ArrayRef(pads).take_back(rank))};
}

Window Window::over(const Node &node, ArrayRef<Extent> input, ArrayRef<Extent> kernel) {
  if (kernel.size() != input.size())
    refuse("a window of {0} does not fit the spatial extents {1}", toString(kernel),
           toString(input));
  Window window = read(node, kernel);
  StringRef padding = node.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
  bool roundsUp = node.flag("ceil_mode") && padding != "VALID";
  for (auto [d, extent, stride, before, after] :
       llvm::enumerate(input, window.strides, window.before, window.after)) {
    if (padding == "VALID")
      before = after = 0;
    if (padding.starts_with("SAME")) {
      window.output.push_back(ceilDiv(extent, stride));
      Extent total = maximum((window.output[d] - 1) * stride + window.span(d) - extent, 0);
      auto inFront = [&](Extent all) { return padding == "SAME_UPPER" ? all / 2 : all - all / 2; };
      int64_t span = fixedSize(node.graph(), window.span(d), "the size of a window");
      before = inFront(total.isFixed() ? total : std::max<int64_t>(span - stride, 0)).fixed();
      after = total.isFixed() ? total.fixed() - before : span - 1; // no window reaches farther
      if (total.isOpen() && inFront(span - 1) != before) {
        window.shift.resize(input.size(), 0);
        window.shift[d] = maximum(inFront(total) - before, 0);
      }
      continue;
    }
    Extent padded = before + extent + after,
           room = padded - window.span(d) + (roundsUp ? stride - 1 : 0);
    require(node.graph(), isAtLeast(extent, extent - room),
            "a window that spans {0} does not fit in {1} with padding {2} and {3}", window.span(d),
            extent, before, after);
    // Rounding up never adds a window that starts in the padding at the end.
    Extent count = room / stride + 1;
    window.output.push_back(
        roundsUp ? maximum(minimum(count, ceilDiv(before + extent, stride)), count - 1) : count);
  }
  return window;
}

Window Window::dense(ArrayRef<Extent> kernel, ArrayRef<Extent> output) {
  Integers ones(kernel.size(), 1), zeros(kernel.size(), 0);
  return {Shape(kernel), ones, ones, zeros, zeros, Shape(output)};
}

Tensor Window::shifted(const Tensor &x, const Tensor &filler) const {
  Tensor y = x;
  for (auto [d, count] : llvm::enumerate(shift))
    y = pad(y, static_cast<int64_t>(d) + 2, count, 0, filler);
  return y;
}

ArrayRef<Extent> spatialOf(const Tensor &x) {
  if (x.rank() < 3)
    refuse("shape {0} has no spatial dimension after batch and channel", toString(x.shape()));
  return x.shape().drop_front(2);
}

Tensor convolve(const Tensor &x, const Tensor &weight, const Window &window, int64_t groups) {
  // ConvInteger's factors are int32, once their zero points are taken off.
  require(isFloat(x.type) || x.type == DType::Int32, "it needs floats, but was given {0}",
          nameOf(x.type));
  checkSameType(x, weight);
  Graph &graph = *x.graph;
  const char *mismatch = "a weight of shape {0} in {1} groups does not fit an input of shape {2}";
  for (Relation fits :
       {isEqual(x.extent(1), weight.extent(1) * groups), isEqual(weight.extent(0) % groups, 0)})
    require(graph, fits, mismatch, weight.shape(), groups, x.shape());
  for (Extent extent : spatialOf(weight))
    fixedSize(graph, extent, "the size of a window");
  for (int64_t d = 0; groups > 1 && d < 2; ++d)
    fixedSize(graph, weight.extent(d), "the number of channels in a group");
  Tensor input = window.shifted(assumeShape(x, withExtent(x, 1, weight.extent(1) * groups)));
  Shape shape = joined({x.extent(0), weight.extent(0)}, window.output);
  checkShape(shape);
  if (x.count() == 0 || productOf(shape) == 0)
    return fill(graph, x.type, shape, 0);
  return x.with(ConvOp::create(graph.builder, graph.location, withShape(x.value, shape),
                               input.value, weight.value, window.strides, window.dilations,
                               window.before, groups, ValueRange()));
}

Tensor convolve(const Node &node, const Tensor &x, const Tensor &weight) {
  return convolve(x, weight, Window::over(node, spatialOf(x), spatialOf(weight)),
                  node.size("group", 1));
}

Tensor pool(Combiner combiner, const Tensor &x, const Window &window) {
  Graph &graph = *x.graph;
  Shape shape = joined(x.shape().take_front(2), window.output);
  checkShape(shape);
  if (x.count() == 0 || productOf(shape) == 0)
    return fill(graph, x.type, shape, 0);
  Tensor input = x;
  if (!window.shift.empty())
    input = window.shifted(x, identities(graph, combiner, x.type, {}));
  return x.with(PoolOp::create(graph.builder, graph.location, withShape(x.value, shape), combiner,
                               input.value, fixed(window.kernel), window.strides, window.dilations,
                               window.before, ValueRange()));
}

Tensor plusPerChannel(const Tensor &x, const Tensor &bias) {
  if (!bias)
    return x;
  return plus(x, along(bias.count().isOpen() ? reshape(bias, x.extent(1)) : bias, 1, x.rank()));
}

} // namespace tenon::onnx
