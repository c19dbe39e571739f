// Convolutions, and what is built from them.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/operators/Windows.h"

namespace tenon::onnx {
namespace {

Tensor conv(const Node &node) {
  return plusPerChannel(convolve(node, node.input(0), node.input(1)), node.optional(2));
}

Results causalConvWithState(const Node &node) {
  Tensor x = node.floatInput(0), weight = node.input(1), past = node.optional(3);
  checkRank(x, 3, "the input");
  checkRank(weight, 3, "the weight");
  require(weight.count() != 0, "the weight is empty");
  Window window = Window::dense(
      Extent(fixedSize(node.graph(), weight.extent(2), "the size of a window")), x.extent(2));
  window.dilations[0] = node.size("dilation", 1);
  Extent history = window.span(0) - 1;
  Shape state{x.extent(0), x.extent(1), history};
  Tensor all = concat({past ? broadcast(past, state) : fill(node.graph(), x.type, state, 0), x}, 2);
  Tensor y =
      plusPerChannel(convolve(all, weight, window,
                              fixedSize(node.graph(), weight.extent(0), "the number of channels")),
                     node.optional(2));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none")
    y = map(y, [](Expr it) { return it * sigmoid(it); });
  return {y, slice(all, 2, x.extent(2), history)};
}

} // namespace

Family convolutionOperators() {
  return {"Convolution", {{"CausalConvWithState", causalConvWithState}, {"Conv", conv}}};
}

} // namespace tenon::onnx
