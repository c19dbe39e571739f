// ConvTranspose and Col2Im, which spread each input position over a window of the output.
//
// Output position q * stride + r is in phase r. Both operators compute each phase densely, and a
// view interleaves the phases. Neither multiplies by an inserted zero, which would carry a NaN or
// an infinity to outputs that do not depend on it.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/operators/Windows.h"

namespace tenon::onnx {
namespace {

/// Takes `phases` [N, C, phase..., q...] to [N, C, spatial...], cut to `output` from `starts` on.
Tensor interleavePhases(const Tensor &phases, ArrayRef<int64_t> starts, ArrayRef<Extent> output) {
  int64_t rank = std::ssize(output);
  Integers order{0, 1};
  for (int64_t d = 0; d < rank; ++d)
    order.append({2 + rank + d, 2 + d});
  Tensor y = transpose(phases, order);
  for (int64_t d = 0; d < rank; ++d)
    y = merge(y, d + 2, d + 4);
  for (int64_t d = 0; d < rank; ++d)
    y = pad(y, d + 2, -starts[d], starts[d] + output[d] - y.extent(d + 2));
  return y;
}

/// Adds the windows that overlap along the spatial dimension `d` of `columns`
/// [N, C, tap..., window...]. Its taps become phases, and its windows the positions q.
Tensor overlapAlong(const Tensor &columns, const Window &window, int64_t d) {
  int64_t tapAxis = 2 + d, windowAxis = tapAxis + std::ssize(window.kernel);
  Extent taps = window.kernel[d];
  int64_t stride = window.strides[d], dilation = window.dilations[d];
  if (taps == stride && dilation == 1)
    return columns;
  Extent windows = columns.extent(windowAxis), reach = (window.span(d) - 1) / stride;
  Shape shape(columns.shape());
  shape[tapAxis] = stride;
  shape[windowAxis] = windows + reach;
  // Along the innermost axis, padding in place of a bounds test keeps each read one vector load.
  bool isPadded = windowAxis == columns.rank() - 1;
  Tensor table = isPadded ? pad(columns, windowAxis, reach, reach) : columns;
  return generate(*columns.graph, columns.type, shape, {}, table, [&](const Body &body) {
    return sumOver(body, dilation == 1 ? reach + 1 : taps, elementOf(table.value), [&](Expr step) {
      SmallVector<Expr> position = positionIn(body, table.rank());
      Expr phase = position[tapAxis], tap = dilation == 1 ? phase + step * stride : step;
      Expr shift = dilation == 1 ? step : tap * dilation / stride;
      Expr contributes = dilation == 1 ? tap < taps : equal(tap * dilation % stride, phase);
      position[tapAxis] = minimum(tap, taps - 1);
      if (isPadded) {
        position[windowAxis] = position[windowAxis] + (reach - shift);
      } else {
        Expr source = position[windowAxis] - shift;
        position[windowAxis] = clamp(source, 0, windows - 1);
        contributes = contributes & equal(source, position[windowAxis]);
      }
      Expr element = body.read(body.tables[0], position);
      return select(contributes, element, element.like(0));
    });
  });
}

/// Sums `columns` [N, C, tap..., window...] into an image [N, C, window.output...].
Tensor overlapAdd(Tensor columns, const Window &window) {
  if (columns.count() == 0)
    return fill(*columns.graph, columns.type, joined(columns.shape().take_front(2), window.output),
                0);
  for (int64_t d = 0; d < std::ssize(window.kernel); ++d)
    columns = overlapAlong(columns, window, d);
  return interleavePhases(columns, window.before, window.output);
}

/// The operator as it is defined: each input pixel times the whole weight, and then Col2Im.
Tensor transposeByColumns(const Tensor &x, const Tensor &weight, const Window &window,
                          int64_t groups) {
  Tensor columns = matmul(swapLast(divide(merge(weight, 1, weight.rank()), 0, groups)),
                          divide(merge(x, 2, x.rank()), 1, groups));
  Shape shape = joined({x.extent(0), groups * weight.extent(1)}, window.kernel, spatialOf(x));
  return overlapAdd(reshape(columns, shape), window);
}

/// Convolves `x` with `weight` [group, phase..., out, in, tap...], whose taps are reversed, to give
/// [N, group, phase..., out, q...]. Where the stride does not divide the kernel, the later phases
/// lack the first tap, and get a convolution of their own. Dimensions before `d` are already split.
Tensor convolvePhases(const Tensor &x, const Tensor &weight, const Window &transposed, Window plain,
                      int64_t d = 0) {
  int64_t rank = std::ssize(plain.kernel), phaseAxis = 1 + d, tapAxis = rank + 3 + d;
  if (d == rank) {
    Shape shape = joined(x.extent(0), weight.shape().take_front(rank + 2), plain.output);
    if (weight.count() == 0)
      return fill(*x.graph, x.type, shape, 0);
    return reshape(convolve(x, merge(weight, 0, rank + 2), plain, weight.extent(0).fixed()), shape);
  }
  int64_t stride = transposed.strides[d];
  Extent longPhases = transposed.kernel[d] % stride;
  if (longPhases == 0)
    return convolvePhases(x, weight, transposed, plain, d + 1);
  Tensor early = slice(weight, phaseAxis, 0, longPhases);
  early = convolvePhases(x, early, transposed, plain, d + 1);
  plain.kernel[d] -= 1;
  plain.before[d] -= 1;
  Tensor late = slice(weight, phaseAxis, longPhases, stride - longPhases);
  late = convolvePhases(x, slice(late, tapAxis, 1, plain.kernel[d]), transposed, plain, d + 1);
  return concat({early, late}, 1 + phaseAxis);
}

/// Output q * stride + r is the sum of input[q - t] * weight[t * stride + r], so each phase r is a
/// plain convolution, and several phases are the channels of one.
Tensor transposeByPhases(const Tensor &x, Tensor weight, const Window &window, int64_t groups) {
  int64_t rank = std::ssize(window.kernel);
  Window plain = Window::dense(window.kernel, window.output);
  plain.dilations = window.dilations;
  Integers phases, taps, starts(rank);
  for (int64_t d = rank - 1; d >= 0; --d) {
    int64_t stride = window.strides[d];
    Extent count = plain.kernel[d] = ceilDiv(window.kernel[d], stride);
    weight = pad(weight, d + 2, 0, count * stride - window.kernel[d]);
    weight = reverse(divide(weight, d + 2, count), d + 2);
    // Positions q that the padding cuts off are skipped, while no phase's padding turns negative.
    int64_t skipped = std::min(llvm::divideFloorSigned(window.before[d], stride),
                               std::max<int64_t>(window.span(d).fixed() / stride - 1, 0));
    plain.before[d] = plain.span(d).fixed() - 1 - skipped;
    starts[d] = window.before[d] - skipped * stride;
    plain.output[d] = ceilDiv(starts[d] + window.output[d], stride);
    taps.insert(taps.begin(), 3 + 2 * d);
    phases.insert(phases.begin(), 4 + 2 * d);
  }
  // [group, in, out, tap, phase, ...] to [group, phase..., out, in, tap...]
  weight = transpose(divide(weight, 0, groups), joined(joined(0, phases), {2, 1}, taps));
  Tensor y = convolvePhases(x, weight, window, plain);
  return interleavePhases(merge(moveAxis(y, rank + 2, 2), 1, 3), starts, window.output);
}

bool suitsPhases(const Tensor &weight, const Window &window, int64_t groups) {
  constexpr int64_t fewChannels = 16;
  Extent outputs = weight.extent(1); // of the narrowest convolution
  for (auto [taps, stride, dilation] : llvm::zip(window.kernel, window.strides, window.dilations)) {
    if (stride > 1 && dilation > 1)
      return false;
    outputs *= taps % stride == 0 ? stride : 1;
  }
  // Few output channels leave a convolution's vectors empty. In a product, the taps fill them.
  if (outputs.typical() < fewChannels && weight.extent(0).typical() / groups >= fewChannels)
    return false;
  // The convolutions pad the input with zeros, which is harmless only if the weight is finite.
  return isKnownFinite(weight);
}

/// The window of a ConvTranspose. `before` is how much of the full result is cut off at the start.
Window transposedWindow(const Node &node, ArrayRef<Extent> input, ArrayRef<Extent> kernel) {
  Window window = Window::read(node, kernel);
  for (Extent extent : kernel)
    fixedSize(node.graph(), extent, "the size of a window");
  StringRef padding = node.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
  Integers extra = node.integers("output_padding", Integers(input.size(), 0));
  Shape wanted = node.extents("output_shape", Shape());
  require(extra.size() == input.size() && (wanted.empty() || wanted.size() >= input.size()),
          "'output_padding' and 'output_shape' need {0} numbers", input.size());
  checkShape(asExtents(extra));
  checkShape(wanted);
  for (auto [d, extent] : llvm::enumerate(input)) {
    Extent full = (extent - 1) * window.strides[d] + window.span(d) + extra[d];
    if (wanted.empty() && !padding.starts_with("SAME")) {
      window.output.push_back(full - window.before[d] - window.after[d]);
      continue;
    }
    window.output.push_back(wanted.empty() ? extent * window.strides[d]
                                           : ArrayRef(wanted).take_back(input.size())[d]);
    // An output shape beyond the full result only adds zeros at the end.
    int64_t excess =
        fixedSize(node.graph(), full - window.output[d], "the padding that 'output_shape' implies");
    int64_t total = wanted.empty() ? excess : std::max<int64_t>(excess, 0);
    int64_t half = llvm::divideFloorSigned(total, 2);
    window.before[d] = padding == "SAME_UPPER" ? half : total - half;
  }
  requireShape(node.graph(), window.output);
  for (auto [from, to] : llvm::zip(input, window.output))
    if (from.isOpen())
      require(node.graph(), isAtLeast(from, 1).unlessEqual(to, 0), "its input is empty");
  return window;
}

Tensor convTranspose(const Node &node) {
  Tensor x = node.floatInput(0), weight = node.input(1);
  checkRank(weight, x.rank(), "the weight");
  checkSameType(x, weight);
  Window window = transposedWindow(node, spatialOf(x), spatialOf(weight));
  int64_t groups = node.size("group", 1);
  const char *mismatch = "a weight of shape {0} in {1} groups does not fit an input of shape {2}";
  for (Relation fits :
       {isEqual(x.extent(1), weight.extent(0)), isEqual(weight.extent(0) % groups, 0)})
    require(node.graph(), fits, mismatch, weight.shape(), groups, x.shape());
  x = assumeShape(x, withExtent(x, 1, weight.extent(0)));
  Tensor y = suitsPhases(weight, window, groups) ? transposeByPhases(x, weight, window, groups)
                                                 : transposeByColumns(x, weight, window, groups);
  return plusPerChannel(y, node.optional(2));
}

Tensor columnsToImage(const Node &node) {
  Tensor x = node.input(0);
  checkRank(x, 3, "the input");
  Shape image = node.extentList("image_shape", 1), block = node.extentList("block_shape", 2);
  checkShape(joined(image, block));
  require(!image.empty(), "the image has no dimensions");
  Window window = Window::over(node, image, block);
  Shape windows = std::exchange(window.output, image);
  Tensor columns =
      reshape(x, joined({x.extent(0), x.extent(1) / productOf(block)}, block, windows));
  DType summed = x.type == DType::Bool ? DType::Int32 : x.type;
  return castTo(overlapAdd(castTo(columns, summed), window), x.type);
}

} // namespace

Family transposedConvolutionOperators() {
  return {"Transposed convolution", {{"Col2Im", columnsToImage}, {"ConvTranspose", convTranspose}}};
}

} // namespace tenon::onnx
