// Convolutions, and what is built from them.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/operators/Windows.h"

namespace tenon::onnx {
namespace {

Tensor conv(const Node &node) {
  return plusPerChannel(convolve(node, node.input(0), node.input(1)), node.optional(2));
}

/// Puts `factor` - 1 zeros after each element along `axis`, and keeps the first `length`.
Tensor spreadOut(const Tensor &x, int64_t axis, Extent factor, Extent length) {
  Tensor spread = merge(pad(unsqueeze(x, axis + 1), axis + 1, 0, factor - 1), axis, axis + 2);
  return pad(spread, axis, 0, length - spread.extent(axis));
}

/// Output q * stride + r is the sum of input[q - t] * weight[t * stride + r], so each phase r is a
/// plain convolution. One convolution computes all the phases as channels, and a view interleaves
/// them. `window.before` is how much of the full result is cut off.
Tensor convolveTransposed(const Tensor &x, Tensor weight, const Window &window, Extent groups) {
  int64_t rank = std::ssize(window.kernel);
  Extent channels = weight.extent(1);
  Window plain = Window::dense(window.kernel, window.output);
  Shape phases, taps, cuts(rank);
  for (int64_t d = rank - 1; d >= 0; --d) {
    Extent stride = window.strides[d], count = plain.kernel[d] = ceilDiv(window.span(d), stride);
    weight = spreadOut(weight, d + 2, window.dilations[d], count * stride);
    weight = reverse(divide(weight, d + 2, count), d + 2);
    Extent first = std::min(llvm::divideFloorSigned(window.before[d], stride), count - 1);
    plain.before[d] = count - 1 - first;
    cuts[d] = window.before[d] - first * stride;
    plain.output[d] = ceilDiv(cuts[d] + window.output[d], stride);
    taps.insert(taps.begin(), 3 + 2 * d);
    phases.insert(phases.begin(), 4 + 2 * d);
  }
  // [group, in, out, tap, phase, ...] to [group, phase..., out, in, tap...]
  weight = transpose(divide(weight, 0, groups), joined(joined(0, phases), {2, 1}, taps));
  Tensor y = convolve(x, merge(weight, 0, rank + 2), plain, groups);

  Shape order{0, 1, rank + 2};
  for (int64_t d = 0; d < rank; ++d)
    order.append({rank + 3 + d, 2 + d});
  y = merge(transpose(regroup(y, 1, 2, joined(groups, window.strides, channels)), order), 1, 3);
  for (int64_t d = 0; d < rank; ++d)
    y = merge(y, d + 2, d + 4);
  for (int64_t d = 0; d < rank; ++d)
    y = slice(y, d + 2, cuts[d], window.output[d]);
  return y;
}

Tensor convTranspose(const Node &node) {
  Tensor x = node.floatInput(0), weight = node.input(1);
  ArrayRef<Extent> input = spatialOf(x);
  checkRank(weight, x.rank(), "the weight");
  Window window = Window::read(node, spatialOf(weight));
  StringRef padding = node.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
  Shape extra = node.integers("output_padding", Shape(input.size(), 0));
  Shape wanted = node.integers("output_shape", Shape());
  require(extra.size() == input.size() && (wanted.empty() || wanted.size() >= input.size()),
          "'output_padding' and 'output_shape' need {0} numbers", input.size());
  checkShape(extra);
  checkShape(wanted);
  for (auto [d, extent] : llvm::enumerate(input)) {
    Extent full = (extent - 1) * window.strides[d] + window.span(d) + extra[d];
    if (wanted.empty() && !padding.starts_with("SAME")) {
      window.output.push_back(full - window.before[d] - window.after[d]);
      continue;
    }
    window.output.push_back(wanted.empty() ? extent * window.strides[d]
                                           : ArrayRef(wanted).take_back(input.size())[d]);
    Extent total = std::max<Extent>(full - window.output[d], 0);
    window.before[d] = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
  }
  checkShape(window.output);
  return plusPerChannel(convolveTransposed(x, weight, window, node.size("group", 1)),
                        node.optional(2));
}

/// Each block is a pixel whose channels a transposed convolution with unit weights lays out.
Tensor columnsToImage(const Node &node) {
  Tensor x = node.input(0);
  checkRank(x, 3, "the input");
  Shape image = knownIntegers(node.input(1)), block = knownIntegers(node.input(2));
  checkShape(joined(image, block));
  require(!image.empty(), "the image has no dimensions");
  Window window = Window::over(node, image, block);
  Extent size = countOf(block), channels = x.extent(1) / size;
  Tensor blocks = reshape(x, joined({x.extent(0) * channels, size}, window.output));
  Tensor units = generate(node.graph(), DType::Bool, {size, size}, {}, {},
                          [](const Body &body) { return equal(body.index(0), body.index(1)); });
  DType real = isFloat(x.type) ? x.type : DType::Float64;
  window.output = image;
  Tensor y = convolveTransposed(castTo(blocks, real),
                                reshape(castTo(units, real), joined({size, 1}, block)), window, 1);
  return castTo(reshape(y, joined({x.extent(0), channels}, image)), x.type);
}

Results causalConvWithState(const Node &node) {
  Tensor x = node.floatInput(0), weight = node.input(1), past = node.optional(3);
  checkRank(x, 3, "the input");
  checkRank(weight, 3, "the weight");
  require(weight.count() > 0, "the weight is empty");
  Window window = Window::dense(weight.extent(2), x.extent(2));
  window.dilations[0] = node.size("dilation", 1);
  Extent history = window.span(0) - 1;
  Shape state{x.extent(0), x.extent(1), history};
  Tensor all = concat({past ? broadcast(past, state) : fill(node.graph(), x.type, state, 0), x}, 2);
  Tensor y = plusPerChannel(convolve(all, weight, window, weight.extent(0)), node.optional(2));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none")
    y = map(y, [](Expr it) { return it * sigmoid(it); });
  return {y, slice(all, 2, x.extent(2), history)};
}

} // namespace

Family convolutionOperators() {
  return {"Convolution",
          {{"CausalConvWithState", causalConvWithState},
           {"Col2Im", columnsToImage, "image_shape, block_shape"},
           {"Conv", conv},
           {"ConvTranspose", convTranspose}}};
}

} // namespace tenon::onnx
