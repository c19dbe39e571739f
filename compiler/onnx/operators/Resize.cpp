// Resizing, one axis at a time.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/routines/Resampling.h"

namespace tenon::onnx {
namespace {

using Axes = std::vector<ResizedAxis>;

Tensor resizeAll(const Tensor &x, Axes axes, const ResizeMethod &method) {
  bool exact = isFloat(x.type) || method.mode == "nearest";
  Tensor y = exact ? x : castTo(x, bitsOf(x.type) > 16 ? DType::Float64 : DType::Float32);
  // Only the innermost axis gathers single elements, so it goes when the tensor is at its smallest:
  // after the axes that shrink, and before those that grow.
  auto turn = [](const ResizedAxis &axis) {
    return axis.to.typical() < axis.from.typical() ? std::pair(0, axis.number)
                                                   : std::pair(1, -axis.number);
  };
  llvm::sort(axes, [&](const ResizedAxis &a, const ResizedAxis &b) { return turn(a) < turn(b); });
  for (const ResizedAxis &axis : axes)
    y = resizeAxis(y, axis, method);
  return exact ? y : saturate(map(y, roundEven), x.type);
}

Tensor realScalar(Graph &graph, Extent extent) {
  return castTo(scalarOf(graph, extent), DType::Float64);
}

/// The elements of `vector`, which must have `count`, as float64 scalars.
std::vector<Tensor> scalarsOf(const Tensor &vector, int64_t count, StringRef role) {
  require(*vector.graph, isEqual(vector.count(), count), "it needs {0} {1}, but has {2}", count,
          role, vector.count());
  Tensor reals = castTo(reshape(vector, {count}), DType::Float64);
  std::vector<Tensor> scalars;
  for (int64_t position = 0; position < count; ++position)
    scalars.push_back(simplified(pick(reals, 0, position)));
  return scalars;
}

/// The scalar `size`, rounded down.
Extent resizedExtent(const Tensor &size, const SizeRange &range = {}) {
  if (!isKnown(size))
    return sizeFrom(size, "the size that it resizes to", range);
  double extent = knownReal(size);
  require(extent >= 0 && extent <= limits::size, "it resizes to {0:f0}, but the limit is {1}",
          extent, limits::size);
  return static_cast<int64_t>(extent);
}

/// `from` times `scale` as a formula, if the scale stands for a simple fraction, and float32
/// rounds to the same size as that does at every size that an image has.
std::optional<Extent> scaledExactly(Extent from, float scale) {
  constexpr int64_t largestDenominator = 1024, largestSide = 1 << 16;
  for (int64_t denominator = 1; denominator <= largestDenominator && scale <= limits::size;
       ++denominator) {
    int64_t numerator = std::llround(static_cast<double>(denominator) * scale);
    if (static_cast<float>(numerator) / static_cast<float>(denominator) != scale)
      continue;
    for (int64_t size = 0; size <= largestSide / std::max<int64_t>(numerator / denominator, 1);
         ++size)
      if (static_cast<int64_t>(static_cast<float>(size) * scale) != size * numerator / denominator)
        return std::nullopt;
    return from * numerator / denominator;
  }
  return std::nullopt;
}

Extent scaledExtent(Extent from, const Tensor &scale) {
  Graph &graph = *scale.graph;
  SizeRange range{.typical = from.typical()};
  if (isKnown(scale)) {
    double factor = knownReal(scale);
    require(factor > 0, "a scale is {0}, but must be positive", factor);
    if (auto formula =
            from.isOpen() ? scaledExactly(from, static_cast<float>(factor)) : std::nullopt)
      return *formula;
    if (factor < limits::size)
      range = {0, from * (std::llround(factor) + 1),
               std::llround(factor * static_cast<double>(from.typical()))};
  } else {
    Tensor isPositive = mapTo(DType::Bool, scale, [](ArrayRef<Expr> it) { return it[0] > 0; });
    sizeFrom(isPositive, "the sign of a scale", {.min = 1});
  }
  // In float32, as the scale was written: 10 times 0.7 is 7.
  return resizedExtent(
      castTo(scalarOf(graph, from), DType::Float32) * castTo(scale, DType::Float32), range);
}

Axes byScales(const Tensor &x, ArrayRef<int64_t> numbers, const Tensor &scales) {
  Axes axes;
  for (auto [number, scale] : llvm::zip(numbers, scalarsOf(scales, std::ssize(numbers), "scales")))
    axes.push_back({number, x.extent(number), scaledExtent(x.extent(number), scale), scale,
                    realScalar(*x.graph, 1), true});
  return axes;
}

Axes bySizes(const Tensor &x, ArrayRef<int64_t> numbers, const Tensor &sizes, StringRef policy) {
  Graph &graph = *x.graph;
  Axes axes;
  for (auto [number, size] : llvm::zip(numbers, scalarsOf(sizes, std::ssize(numbers), "sizes"))) {
    Extent from = x.extent(number), to = resizedExtent(size, {.typical = from.typical()});
    // A scale that is the same at every size is known, which may make the result a view.
    Extent times = from.isOpen() ? to / from : 0;
    bool isMultiple = times != 0 && times.isFixed() && times * from == to;
    axes.push_back({number, from, to, realScalar(graph, isMultiple ? times : to),
                    realScalar(graph, isMultiple ? 1 : from)});
  }
  if (policy == "stretch" || axes.empty())
    return axes;
  Tensor numerator = axes[0].numerator, denominator = axes[0].denominator;
  for (const ResizedAxis &axis : llvm::drop_begin(axes)) {
    Tensor wins = mapTo(
        DType::Bool, {axis.numerator / axis.denominator, numerator / denominator},
        [&](ArrayRef<Expr> it) { return policy == "not_larger" ? it[0] < it[1] : it[0] > it[1]; });
    numerator = where(wins, axis.numerator, numerator);
    denominator = where(wins, axis.denominator, denominator);
  }
  for (ResizedAxis &axis : axes)
    axis = {
        axis.number, axis.from,
        resizedExtent(numerator / denominator * axis.from + 0.5, {.typical = axis.to.typical()}),
        numerator, denominator};
  return axes;
}

Tensor upsample(const Node &node) {
  Tensor x = node.input(0);
  Tensor scales = node.has("scales") ? constant(node.graph(), DType::Float32, node.reals("scales"))
                                     : node.input(1);
  return resizeAll(
      x, byScales(x, axesBetween(0, x.rank()), scales),
      {node.choice("mode", {"nearest", "linear", "bilinear"}), "asymmetric", "legacy"});
}

Tensor resize(const Node &node) {
  if (node.opset() < 11)
    return upsample(node);
  ResizeMethod method{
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
  Axes axes = sizes && sizes.count() != 0 ? bySizes(x, numbers, sizes, policy)
                                          : byScales(x, numbers, node.input(2));
  if (method.coordinates == "tf_crop_and_resize") {
    std::vector<Tensor> roi = scalarsOf(node.input(1), 2 * std::ssize(axes), "ends of its region");
    require(!isKnown(node.input(1)) || isKnownFinite(node.input(1)),
            "its region of interest is not finite");
    for (auto [d, axis] : llvm::enumerate(axes))
      std::tie(axis.roiStart, axis.roiEnd) = std::pair(roi[d], roi[d + axes.size()]);
  }
  return resizeAll(x, axes, method);
}

} // namespace

Family resizeOperators() { return {"Resizing", {{"Resize", resize}, {"Upsample", upsample}}}; }

} // namespace tenon::onnx
