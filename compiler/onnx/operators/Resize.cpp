// Resizing, one axis at a time, with source positions and weights worked out at compile time.
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

/// One axis to resize. The scale is kept as a fraction, so that exact ties stay exact.
struct Axis {
  int64_t number;
  int64_t from, to;
  double numerator, denominator;
  bool isByScale = false; ///< the node gave a float32 scale, and not a size
  double roiStart = 0, roiEnd = 1;

  double scale() const { return numerator / denominator; }
};

struct Method {
  StringRef mode, coordinates, rounding;
  double cubicA = 0, extrapolation = 0;
  bool antialias = false, excludeOutside = false;
};

/// Where in the input the output's position `index` lies, computed in the precision `Real`.
template <typename Real>
Real sourceOf(const Axis &axis, int64_t index, StringRef coordinates) {
  auto x = static_cast<Real>(index), from = static_cast<Real>(axis.from);
  auto to = static_cast<Real>(axis.to), half = static_cast<Real>(0.5);
  auto unscaled = [&](Real position) {
    return position * static_cast<Real>(axis.denominator) / static_cast<Real>(axis.numerator);
  };
  if (coordinates == "asymmetric")
    return unscaled(x);
  if (coordinates == "align_corners")
    return to == 1 ? 0 : x * (from - 1) / (to - 1);
  if (coordinates == "tf_crop_and_resize") {
    auto start = static_cast<Real>(axis.roiStart), end = static_cast<Real>(axis.roiEnd);
    if (to == 1)
      return half * (start + end) * (from - 1);
    return start * (from - 1) + x * (end - start) * (from - 1) / (to - 1);
  }
  if (coordinates == "tf_half_pixel_for_nn")
    return unscaled(x + half);
  if (coordinates == "half_pixel_symmetric") {
    if (!axis.isByScale)
      return unscaled(x + half) - half + (from - unscaled(to)) / 2;
    Real offset = from / 2 * (1 - to / (static_cast<Real>(axis.scale()) * from));
    return static_cast<Real>(offset + (x + 0.5) / axis.scale() - 0.5);
  }
  return coordinates == "pytorch_half_pixel" && to == 1 ? 0 : unscaled(x + half) - half;
}

/// A float32 scale is only near what its author wrote: 1 / 0.2f is just below 5. Dividing in
/// float32, as ONNX Runtime and PyTorch do, rounds that to 5, and so picks the pixel that was
/// meant.
double sourceOf(const Axis &axis, int64_t index, const Method &method) {
  double exact = sourceOf<double>(axis, index, method.coordinates);
  if (!axis.isByScale)
    return exact;
  double rounded = sourceOf<float>(axis, index, method.coordinates);
  return method.mode == "nearest" || rounded == std::floor(rounded) ? rounded : exact;
}

double roundSource(const Axis &axis, double source, StringRef rounding) {
  if (rounding == "legacy")
    rounding = axis.scale() < 1 ? "ceil" : "floor";
  if (rounding == "floor" || rounding == "ceil")
    return rounding == "floor" ? std::floor(source) : std::ceil(source);
  // ONNX Runtime counts a position this near to the middle of two pixels as a tie.
  double half = 0.5 + (axis.isByScale ? 1e-6 : 0);
  return rounding == "round_prefer_ceil" ? std::floor(source + half) : std::ceil(source - half);
}

int64_t clampedTo(const Axis &axis, double position) {
  return static_cast<int64_t>(std::clamp(position, 0.0, static_cast<double>(axis.from - 1)));
}

Tensor nearest(const Tensor &x, const Axis &axis, ArrayRef<double> sources, StringRef rounding) {
  Integers indices;
  bool repeats = axis.to % axis.from == 0;
  for (double source : sources) {
    int64_t index = clampedTo(axis, roundSource(axis, source, rounding));
    repeats = repeats && index == std::ssize(indices) / (axis.to / axis.from);
    indices.push_back(index);
  }
  return repeats ? repeat(x, axis.number, axis.to / axis.from)
                 : gather(x, constant(*x.graph, indices), axis.number);
}

double filter(const Method &method, double distance) {
  double d = std::abs(distance), a = method.cubicA;
  if (method.mode != "cubic")
    return std::max(1 - d, 0.0);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

struct Tap {
  int64_t index;
  double weight;
};
using Taps = SmallVector<Tap, 4>;

/// The distinct pixels that have a weight at `source`. The filter is `reach` pixels to each side.
Taps tapsAt(const Axis &axis, double source, const Method &method, double squeeze, int64_t reach) {
  Taps taps;
  double total = 0;
  for (int64_t offset = 1 - reach; offset <= reach; ++offset) {
    double position = std::floor(source) + static_cast<double>(offset);
    double weight = filter(method, (position - source) * squeeze);
    int64_t index = clampedTo(axis, position);
    if (weight == 0 || (method.excludeOutside && static_cast<double>(index) != position))
      continue;
    if (taps.empty() || taps.back().index != index)
      taps.push_back({index, 0});
    taps.back().weight += weight;
    total += weight;
  }
  for (Tap &tap : taps)
    tap.weight /= total == 0 ? 1 : total;
  return taps;
}

/// Output i along `axis` is the weighted sum of `x` at `taps[i]`.
Tensor weightedSum(const Tensor &x, int64_t axis, ArrayRef<Taps> taps) {
  Shape tableShape{1, std::ssize(taps)}, shape(x.shape());
  for (const Taps &ofOutput : taps)
    tableShape[0] = maximum(tableShape[0], std::ssize(ofOutput));
  Integers indices(countOf(tableShape), 0);
  SmallVector<double> weights(indices.size(), 0);
  for (auto [output, ofOutput] : llvm::enumerate(taps))
    for (auto [number, tap] : llvm::enumerate(ofOutput)) {
      indices[number * taps.size() + output] = tap.index;
      weights[number * taps.size() + output] = tap.weight;
    }
  Tensor tables[] = {x, reshape(constant(*x.graph, indices), tableShape),
                     reshape(constant(*x.graph, x.type, weights), tableShape)};
  shape[axis] = std::ssize(taps);
  return generate(*x.graph, x.type, shape, {}, tables, [&](const Body &body) {
    return sumOver(body, tableShape[0], elementOf(x.value), [&](Expr tap) {
      SmallVector<Expr> position = positionIn(body, x.rank());
      Expr weight = body.read(body.tables[2], {tap, position[axis]});
      position[axis] = body.read(body.tables[1], {tap, position[axis]});
      // An output with fewer taps than the table has must not pick up a NaN through the others.
      return select(equal(weight, 0), weight, weight * body.read(body.tables[0], position));
    });
  });
}

Tensor interpolate(const Tensor &x, const Axis &axis, ArrayRef<double> sources,
                   const Method &method) {
  // Antialiasing stretches the filter over all the inputs that an output stands for.
  double squeeze = method.antialias ? std::min(axis.scale(), 1.0) : 1;
  double reach = std::ceil((method.mode == "cubic" ? 2 : 1) / squeeze);
  require(2 * reach * static_cast<double>(axis.to) <= limits::size,
          "its filter passes the limit of {0} weights", limits::size);
  std::vector<Taps> taps;
  for (double source : sources)
    taps.push_back(tapsAt(axis, source, method, squeeze, static_cast<int64_t>(reach)));
  return weightedSum(x, axis.number, taps);
}

Tensor resizeAxis(const Tensor &x, const Axis &axis, const Method &method) {
  if (axis.to == 0)
    return slice(x, axis.number, 0, 0);
  require(axis.from > 0, "an empty axis cannot be resized to {0}", axis.to);
  // Otherwise tf_half_pixel_for_nn would shift even the batch and the channels by half a step.
  if (axis.scale() == 1 && method.coordinates != "tf_crop_and_resize")
    return x;
  SmallVector<double> sources;
  Integers inside;
  bool unchanged = axis.to == axis.from;
  for (int64_t index = 0; index < axis.to; ++index) {
    double source = sources.emplace_back(sourceOf(axis, index, method));
    require(std::isfinite(source), "its region of interest is not finite");
    unchanged &= source == static_cast<double>(index);
    inside.push_back(source >= 0 && source <= static_cast<double>(axis.from - 1));
  }
  if (unchanged)
    return x;
  Tensor y = method.mode == "nearest" ? nearest(x, axis, sources, method.rounding)
                                      : interpolate(x, axis, sources, method);
  if (method.coordinates != "tf_crop_and_resize")
    return y;
  return where(along(constant(*x.graph, inside), axis.number, x.rank()), y,
               fill(*x.graph, x.type, {}, method.extrapolation));
}

Tensor resizeAll(const Tensor &x, ArrayRef<Axis> axes, const Method &method) {
  bool exact = isFloat(x.type) || method.mode == "nearest";
  Tensor y = exact ? x : castTo(x, bitsOf(x.type) > 16 ? DType::Float64 : DType::Float32);
  // Only the innermost axis gathers single elements, so it goes when the tensor is at its smallest:
  // after the axes that shrink, and before those that grow.
  auto turn = [](const Axis &axis) {
    return axis.to < axis.from ? std::pair(0, axis.number) : std::pair(1, -axis.number);
  };
  SmallVector<Axis> ordered(axes);
  llvm::sort(ordered, [&](const Axis &a, const Axis &b) { return turn(a) < turn(b); });
  for (const Axis &axis : ordered)
    y = resizeAxis(y, axis, method);
  return exact ? y : saturate(map(y, roundEven), x.type);
}

int64_t checkExtent(double extent) {
  require(extent >= 0 && extent <= limits::size, "it resizes to {0:f0}, but the limit is {1}",
          extent, limits::size);
  return static_cast<int64_t>(extent);
}

SmallVector<Axis> byScales(const Tensor &x, ArrayRef<int64_t> numbers, ArrayRef<double> scales) {
  require(scales.size() == numbers.size(), "it needs {0} scales, but has {1}", numbers.size(),
          scales.size());
  SmallVector<Axis> axes;
  for (auto [number, scale] : llvm::zip(numbers, scales)) {
    require(scale > 0, "a scale is {0}, but must be positive", scale);
    int64_t from = x.extent(number).fixed();
    // In float32, as the scale was written: 10 times 0.7 is 7.
    float to = static_cast<float>(from) * static_cast<float>(scale);
    axes.push_back({number, from, checkExtent(to), scale, 1, true});
  }
  return axes;
}

SmallVector<Axis> bySizes(const Tensor &x, ArrayRef<int64_t> numbers, ArrayRef<double> sizes,
                          StringRef policy) {
  require(sizes.size() == numbers.size(), "it needs {0} sizes, but has {1}", numbers.size(),
          sizes.size());
  SmallVector<Axis> axes;
  for (auto [number, size] : llvm::zip(numbers, sizes)) {
    int64_t from = x.extent(number).fixed();
    axes.push_back({number, from, checkExtent(size), size, static_cast<double>(from)});
  }
  if (policy == "stretch" || axes.empty())
    return axes;
  Axis chosen = *llvm::min_element(axes, [&](const Axis &a, const Axis &b) {
    return policy == "not_larger" ? a.scale() < b.scale() : a.scale() > b.scale();
  });
  for (Axis &axis : axes)
    axis = {axis.number, axis.from,
            checkExtent(static_cast<double>(axis.from) * chosen.scale() + 0.5), chosen.numerator,
            chosen.denominator};
  return axes;
}

Tensor upsample(const Node &node) {
  Tensor x = node.input(0);
  SmallVector<double> scales =
      node.has("scales") ? node.reals("scales") : knownReals(node.input(1));
  return resizeAll(
      x, byScales(x, axesBetween(0, x.rank()), scales),
      {node.choice("mode", {"nearest", "linear", "bilinear"}), "asymmetric", "legacy"});
}

Tensor resize(const Node &node) {
  if (node.opset() < 11)
    return upsample(node);
  Method method{
      node.choice("mode", {"nearest", "linear", "cubic"}),
      node.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      node.real("cubic_coeff_a", -0.75),
      node.real("extrapolation_value", 0),
      node.flag("antialias"),
      node.flag("exclude_outside")};
  Tensor x = node.input(0), sizes = node.optional(3);
  Integers numbers = checkAxes(node.integers("axes", axesBetween(0, x.rank())), x.rank());
  StringRef policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  SmallVector<Axis> axes = sizes && sizes.count() > 0
                               ? bySizes(x, numbers, knownReals(sizes), policy)
                               : byScales(x, numbers, knownReals(node.input(2)));
  if (method.coordinates == "tf_crop_and_resize") {
    SmallVector<double> roi = knownReals(reshape(node.input(1), {2, std::ssize(axes)}));
    for (auto [d, axis] : llvm::enumerate(axes))
      std::tie(axis.roiStart, axis.roiEnd) = std::pair(roi[d], roi[d + axes.size()]);
  }
  return resizeAll(x, axes, method);
}

} // namespace

Family resizeOperators() {
  return {"Resizing", {{"Resize", resize, "roi, scales, sizes"}, {"Upsample", upsample, "scales"}}};
}

} // namespace tenon::onnx
