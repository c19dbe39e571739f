// Resizing, one axis at a time, with source positions and weights worked out at compile time.
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

/// One axis to resize. The scale is kept as a fraction, so that exact ties stay exact.
struct Axis {
  int64_t number;
  Extent from, to;
  double numerator, denominator;
  double roiStart = 0, roiEnd = 1;

  double scale() const { return numerator / denominator; }
};

struct Method {
  StringRef mode, coordinates, rounding;
  double cubicA = 0, extrapolation = 0;
  bool antialias = false, excludeOutside = false;
};

/// Where in the input the output's position `index` lies.
double sourceOf(const Axis &axis, Extent index, StringRef coordinates) {
  auto x = static_cast<double>(index), from = static_cast<double>(axis.from);
  auto to = static_cast<double>(axis.to);
  if (coordinates == "asymmetric")
    return x * axis.denominator / axis.numerator;
  if (coordinates == "align_corners")
    return to == 1 ? 0 : x * (from - 1) / (to - 1);
  if (coordinates == "tf_crop_and_resize") {
    double length = (axis.roiEnd - axis.roiStart) * (from - 1);
    return axis.roiStart * (from - 1) + (to == 1 ? length / 2 : x * length / (to - 1));
  }
  double centre = (x + 0.5) * axis.denominator / axis.numerator;
  if (coordinates == "tf_half_pixel_for_nn")
    return centre;
  if (coordinates == "half_pixel_symmetric")
    return centre - 0.5 + (from - to * axis.denominator / axis.numerator) / 2;
  return coordinates == "pytorch_half_pixel" && to == 1 ? 0 : centre - 0.5;
}

Extent clampedTo(const Axis &axis, double position) {
  return static_cast<Extent>(std::clamp(position, 0.0, static_cast<double>(axis.from - 1)));
}

Tensor nearest(const Tensor &x, const Axis &axis, ArrayRef<double> sources, StringRef rounding) {
  if (rounding == "legacy")
    rounding = axis.scale() < 1 ? "ceil" : "floor";
  Shape indices;
  bool repeats = axis.to % axis.from == 0;
  for (double source : sources) {
    Extent index = clampedTo(axis, rounding == "floor"               ? std::floor(source)
                                   : rounding == "ceil"              ? std::ceil(source)
                                   : rounding == "round_prefer_ceil" ? std::floor(source + 0.5)
                                                                     : std::ceil(source - 0.5));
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

/// A weighted sum of `x` along `axis`; `indices` and `weights` are [taps, outputs].
Tensor weightedSum(const Tensor &x, int64_t axis, const Tensor &indices, const Tensor &weights) {
  constexpr Extent mostUnrolled = 4;
  Extent taps = indices.extent(0);
  Shape shape(x.shape());
  shape[axis] = indices.extent(1);
  return generate(*x.graph, x.type, shape, {}, {x, indices, weights}, [&](const Body &body) {
    auto term = [&](Expr tap) {
      SmallVector<Expr> position;
      for (int64_t d = 0; d < x.rank(); ++d)
        position.push_back(body.index(d));
      Expr weight = body.read(body.tables[2], {tap, position[axis]});
      position[axis] = body.read(body.tables[1], {tap, position[axis]});
      return weight * body.read(body.tables[0], position);
    };
    Expr sum = term(body.integer(0));
    if (taps > mostUnrolled)
      return body.loop(body.integer(1), body.integer(taps), sum, [&](Expr tap, ArrayRef<Expr> so) {
        return SmallVector<Expr>{so[0] + term(tap)};
      })[0];
    for (Extent tap = 1; tap < taps; ++tap)
      sum = sum + term(body.integer(tap));
    return sum;
  });
}

Tensor interpolate(const Tensor &x, const Axis &axis, ArrayRef<double> sources,
                   const Method &method) {
  // Antialiasing stretches the filter over all the inputs that an output stands for.
  double squeeze = method.antialias ? std::min(axis.scale(), 1.0) : 1;
  double reach = std::ceil((method.mode == "cubic" ? 2 : 1) / squeeze);
  require(2 * reach * static_cast<double>(axis.to) <= limits::size,
          "its filter passes the limit of {0} weights", limits::size);
  Extent taps = 2 * static_cast<Extent>(reach);
  Shape indices(taps * axis.to);
  SmallVector<double> weights(indices.size());
  for (auto [output, source] : llvm::enumerate(sources)) {
    double total = 0, position = std::floor(source) - reach + 1;
    for (size_t at = output; at < indices.size(); at += axis.to, ++position) {
      indices[at] = clampedTo(axis, position);
      bool excluded = method.excludeOutside && static_cast<double>(indices[at]) != position;
      total += weights[at] = excluded ? 0 : filter(method, (position - source) * squeeze);
    }
    for (size_t at = output; at < indices.size() && total != 0; at += axis.to)
      weights[at] /= total;
  }
  return weightedSum(x, axis.number, reshape(constant(*x.graph, indices), {taps, axis.to}),
                     reshape(constant(*x.graph, x.type, weights), {taps, axis.to}));
}

Tensor resizeAxis(const Tensor &x, const Axis &axis, const Method &method) {
  if (axis.to == 0)
    return slice(x, axis.number, 0, 0);
  require(axis.from > 0, "an empty axis cannot be resized to {0}", axis.to);
  SmallVector<double> sources;
  Shape inside;
  bool unchanged = axis.to == axis.from;
  for (Extent index = 0; index < axis.to; ++index) {
    double source = sources.emplace_back(sourceOf(axis, index, method.coordinates));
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
  // The innermost axis goes first, while the tensor is small: the others then read whole rows.
  for (const Axis &axis : llvm::reverse(axes))
    y = resizeAxis(y, axis, method);
  return exact ? y : saturate(map(y, roundEven), x.type);
}

Extent checkExtent(double extent) {
  require(extent >= 0 && extent <= limits::size, "it resizes to {0:f0}, but the limit is {1}",
          extent, limits::size);
  return static_cast<Extent>(extent);
}

SmallVector<Axis> byScales(const Tensor &x, ArrayRef<int64_t> numbers, ArrayRef<double> scales) {
  require(scales.size() == numbers.size(), "it needs {0} scales, but has {1}", numbers.size(),
          scales.size());
  SmallVector<Axis> axes;
  for (auto [number, scale] : llvm::zip(numbers, scales)) {
    require(scale > 0, "a scale is {0}, but must be positive", scale);
    // In float32, as the scale was written: 10 times 0.7 is 7.
    float to = static_cast<float>(x.extent(number)) * static_cast<float>(scale);
    axes.push_back({number, x.extent(number), checkExtent(to), scale, 1});
  }
  return axes;
}

SmallVector<Axis> bySizes(const Tensor &x, ArrayRef<int64_t> numbers, ArrayRef<double> sizes,
                          StringRef policy) {
  require(sizes.size() == numbers.size(), "it needs {0} sizes, but has {1}", numbers.size(),
          sizes.size());
  SmallVector<Axis> axes;
  for (auto [number, size] : llvm::zip(numbers, sizes))
    axes.push_back(
        {number, x.extent(number), checkExtent(size), size, static_cast<double>(x.extent(number))});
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
  Shape numbers = checkAxes(node.integers("axes", axesBetween(0, x.rank())), x.rank());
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
