#include "compiler/onnx/routines/Resampling.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Indexing.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

using Axis = ResizedAxis;
using Method = ResizeMethod;

Expr realOf(Expr whole) { return convert(whole, DType::Int64, DType::Float64); }

bool crops(const Method &method) { return method.coordinates == "tf_crop_and_resize"; }

/// Where in the input the body's position lies, computed in floats of `width` bits. The body's
/// inputs are the axis's four scalars.
Expr sourceOf(const Body &body, const Axis &axis, StringRef coordinates, unsigned width) {
  auto real = [&](Expr it) { return toFloat(it.isFloat() ? it : realOf(it), width); };
  Expr x = real(body.index(0)), from = real(body.integer(axis.from));
  Expr to = real(body.integer(axis.to)), isSingle = equal(to, 1);
  Expr numerator = real(body.inputs[0]), denominator = real(body.inputs[1]);
  auto unscaled = [&](Expr position) { return position * denominator / numerator; };
  if (coordinates == "asymmetric")
    return unscaled(x);
  if (coordinates == "align_corners")
    return x * (from - 1) / maximum(to - 1, 1);
  if (coordinates == "tf_crop_and_resize") {
    Expr start = real(body.inputs[2]), end = real(body.inputs[3]), last = from - 1;
    Expr offset = x * (end - start) * last / maximum(to - 1, 1);
    Expr middle = 0.5 * (start + end) * last;
    return select(isSingle, middle, start * last + offset);
  }
  if (coordinates == "tf_half_pixel_for_nn")
    return select(equal(numerator, denominator), x, unscaled(x + 0.5));
  if (coordinates == "half_pixel_symmetric" && axis.isByScale) {
    Expr offset = 1 - to / (numerator * from);
    offset = toFloat(from / 2 * offset, 64);
    return real(offset + (toFloat(x, 64) + 0.5) / body.inputs[0] - 0.5);
  }
  Expr centred = unscaled(x + 0.5) - 0.5;
  if (coordinates == "half_pixel_symmetric")
    return centred + (from - unscaled(to)) / 2;
  return coordinates == "pytorch_half_pixel" ? select(isSingle, x, centred) : centred;
}

/// The source of each output position, as float64.
///
/// A float32 scale is only near what its author wrote: 1 / 0.2f is just below 5. Dividing in
/// float32, as ONNX Runtime and PyTorch do, rounds that to 5, and so picks the pixel that was
/// meant.
Tensor sourcesOf(const Axis &axis, const Method &method) {
  SmallVector<Tensor, 4> scalars{axis.numerator, axis.denominator};
  if (crops(method))
    scalars.append({axis.roiStart, axis.roiEnd});
  return generate(*axis.numerator.graph, DType::Float64, axis.to, scalars, {},
                  [&](const Body &body) {
                    if (!axis.isByScale)
                      return sourceOf(body, axis, method.coordinates, 64);
                    Expr rounded = toFloat(sourceOf(body, axis, method.coordinates, 32), 64);
                    if (method.mode == "nearest")
                      return rounded;
                    Expr exact = sourceOf(body, axis, method.coordinates, 64);
                    return select(equal(rounded, floor(rounded)), rounded, exact);
                  });
}

Tensor scaleOf(const Axis &axis) { return axis.numerator / axis.denominator; }

/// The pixel at the whole `position`, or the nearest that there is.
Expr pixelAt(Expr position, const Axis &axis) {
  return clamp(convert(position, DType::Float64, DType::Int64), 0, axis.from - 1);
}

Tensor nearestPixels(const Axis &axis, const Method &method) {
  return mapTo(DType::Int64, {sourcesOf(axis, method), scaleOf(axis)}, [&](ArrayRef<Expr> it) {
    Expr source = it[0];
    if (method.rounding == "legacy") {
      Expr up = ceil(source), down = floor(source);
      return pixelAt(select(it[1] < 1, up, down), axis);
    }
    if (method.rounding == "floor" || method.rounding == "ceil")
      return pixelAt(method.rounding == "floor" ? floor(source) : ceil(source), axis);
    // ONNX Runtime counts a position this near to the middle of two pixels as a tie.
    double half = 0.5 + (axis.isByScale ? 1e-6 : 0);
    return pixelAt(
        method.rounding == "round_prefer_ceil" ? floor(source + half) : ceil(source - half), axis);
  });
}

/// Whether the nearest pixels are each of the input's `times` in a row. Most coordinates repeat
/// from pixel to pixel, so a short axis answers for an open one.
bool repeatsEach(Axis axis, const Method &method, int64_t times) {
  Graph &graph = *axis.numerator.graph;
  if (axis.from.isOpen()) {
    if (crops(method) || method.coordinates == "align_corners" || !isKnown(axis.numerator) ||
        !isKnown(axis.denominator) || knownReal(scaleOf(axis)) != static_cast<double>(times))
      return false;
    axis.from = 3;
    axis.to = 3 * times;
  }
  Tensor pixels = nearestPixels(axis, method);
  return graph.isKnown(pixels.value) &&
         llvm::all_of(llvm::enumerate(knownIntegers(pixels)), [&](auto it) {
           return it.value() == static_cast<int64_t>(it.index()) / times;
         });
}

Tensor nearest(const Tensor &x, const Axis &axis, const Method &method) {
  Extent times = axis.to / axis.from;
  if (times.isFixed() && times * axis.from == axis.to && repeatsEach(axis, method, times.fixed()))
    return repeat(x, axis.number, times);
  return gather(x, nearestPixels(axis, method), axis.number);
}

Expr filter(const Method &method, Expr distance) {
  Expr d = abs(distance);
  if (method.mode != "cubic")
    return maximum(1 - d, 0);
  double a = method.cubicA;
  Expr near = ((a + 2) * d - (a + 3)) * d * d + 1, far = a * (((d - 5) * d + 8) * d - 4);
  far = select(d < 2, far, d.like(0));
  return select(d <= 1, near, far);
}

/// Output i along `axis` is the sum over t of `weights[t, i]` times `x` at `pixels[t, i]`.
Tensor weightedSum(const Tensor &x, int64_t axis, const Tensor &pixels, const Tensor &weights) {
  Shape shape = withExtent(x, axis, pixels.extent(1));
  return generate(*x.graph, x.type, shape, {}, {x, pixels, weights}, [&](const Body &body) {
    return sumOver(body, pixels.extent(0), elementOf(x.value), [&](Expr tap) {
      SmallVector<Expr> position = positionIn(body, x.rank());
      Expr weight = body.read(body.tables[2], {tap, position[axis]});
      position[axis] = body.read(body.tables[1], {tap, position[axis]});
      // An output with fewer taps than the table has must not pick up a NaN through the others.
      return select(equal(weight, 0), weight, weight * body.read(body.tables[0], position));
    });
  });
}

/// Gives all the weight of the taps that are clamped to `border` to the first of them. Taps of
/// both signs would otherwise turn an infinity there into NaN.
Tensor mergeTapsAt(Extent border, const Tensor &pixels, const Tensor &weights) {
  Graph &graph = *pixels.graph;
  Tensor isAt = mapTo(DType::Bool, pixels, [&](ArrayRef<Expr> it) { return equal(it[0], border); });
  Tensor taps = unsqueeze(iota(graph, pixels.extent(0)), 1);
  Tensor first = reduce(Combiner::Min, where(isAt, taps, scalarOf(graph, pixels.extent(0))), 0);
  Tensor total = reduce(Combiner::Sum, where(isAt, weights, fill(graph, weights.type, {}, 0)), 0);
  return mapTo(weights.type, {isAt, taps, first, total, weights}, [](ArrayRef<Expr> it) {
    Expr isFirst = equal(it[1], it[2]), merged = select(isFirst, it[3], it[3].like(0));
    return select(isTrue(it[0]), merged, it[4]);
  });
}

Tensor interpolate(const Tensor &x, const Axis &axis, const Method &method) {
  Graph &graph = *x.graph;
  // Antialiasing stretches the filter over all the inputs that an output stands for.
  Tensor squeeze = method.antialias ? map(scaleOf(axis),
                                          [](Expr it) {
                                            Expr shrinks = it > 0;
                                            return select(shrinks & (it < 1), it, it.like(1));
                                          })
                                    : fill(graph, DType::Float64, {}, 1);
  Tensor reach = map(squeeze, [&](Expr it) { return (method.mode == "cubic" ? 2 : 1) / it; });
  Tensor width = map(reach, [](Expr it) { return ceil(2 * it); });
  Extent taps =
      sizeFrom(width, "the width of its filter", {.min = 1, .max = limits::size, .typical = 4});
  require(!isFixed({taps, axis.to}) || taps * axis.to <= limits::size,
          "its filter passes the limit of {0} weights", limits::size);

  Tensor sources = unsqueeze(sourcesOf(axis, method), 0);
  Tensor positions = mapTo(DType::Float64, {sources, reach, unsqueeze(iota(graph, taps), 1)},
                           [](ArrayRef<Expr> it) {
                             Expr first = floor(it[0] - it[1]) + 1;
                             return first + realOf(it[2]);
                           });
  Tensor pixels =
      mapTo(DType::Int64, positions, [&](ArrayRef<Expr> it) { return pixelAt(it[0], axis); });
  Tensor weights =
      mapTo(DType::Float64, {positions, sources, squeeze, pixels}, [&](ArrayRef<Expr> it) {
        Expr weight = filter(method, (it[0] - it[1]) * it[2]);
        if (!method.excludeOutside)
          return weight;
        Expr isInside = equal(realOf(it[3]), it[0]);
        return select(isInside, weight, weight.like(0));
      });
  weights = map(weights, reduce(Combiner::Sum, weights, 0), [](Expr weight, Expr total) {
    return weight / select(equal(total, 0), total.like(1), total);
  });
  if (method.mode == "cubic")
    weights = mergeTapsAt(axis.from - 1, pixels, mergeTapsAt(0, pixels, weights));
  return weightedSum(x, axis.number, pixels, precisionOf(x, weights));
}

/// Whether each output is the input at its own position.
bool changesNothing(const Axis &axis, const Method &method) {
  if (axis.to != axis.from)
    return false;
  if (Tensor scale = scaleOf(axis); !crops(method) && isKnown(scale) && knownReal(scale) == 1)
    return true;
  if (crops(method) && isKnown(axis.roiStart) && isKnown(axis.roiEnd) &&
      knownReal(axis.roiStart) == 0 && knownReal(axis.roiEnd) == 1)
    return true;
  Tensor sources = sourcesOf(axis, method);
  return isKnown(sources) && llvm::all_of(llvm::enumerate(knownReals(sources)), [](auto it) {
           return it.value() == static_cast<double>(it.index());
         });
}

} // namespace

Tensor resizeAxis(const Tensor &x, const Axis &axis, const Method &method) {
  Graph &graph = *x.graph;
  if (axis.to == 0)
    return slice(x, axis.number, 0, 0);
  if (changesNothing(axis, method))
    return x;
  require(graph, isAtLeast(axis.from, 1).unlessEqual(axis.to, 0),
          "an empty axis cannot be resized to {0}", axis.to);
  if (axis.from == 1 && !crops(method) && !method.excludeOutside)
    return repeat(x, axis.number, axis.to);
  Tensor y = method.mode == "nearest" ? nearest(x, axis, method) : interpolate(x, axis, method);
  if (!crops(method))
    return y;
  Tensor inside = mapTo(DType::Bool, sourcesOf(axis, method), [&](ArrayRef<Expr> it) {
    Expr isPastStart = it[0] >= 0;
    return isPastStart & (it[0] <= axis.from - 1);
  });
  return where(along(inside, axis.number, x.rank()), y,
               fill(graph, x.type, {}, method.extrapolation));
}

} // namespace tenon::onnx
