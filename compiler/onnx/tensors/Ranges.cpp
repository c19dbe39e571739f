#include "compiler/onnx/tensors/Ranges.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/sizes/Simplify.h"
#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Indexing.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

/// Beyond every extent, and small enough to compute with.
constexpr int64_t farOutside = 2 * limits::elements;

/// Exporters write "to the end" as this number or a larger one.
constexpr int64_t theEnd = 1'000'000'000;

/// The scalar `x` as a formula, if it has one.
std::optional<Extent> formulaOf(const Tensor &x) {
  if (isKnown(x) && !isFloat(x.type))
    return std::clamp(knownInteger(x), -farOutside, farOutside);
  std::optional<Shape> known = extentsIfKnown(x);
  if (!known)
    return std::nullopt;
  Extent only = known->front();
  return only.isFixed() ? std::clamp(only.fixed(), -farOutside, farOutside) : only;
}

bool meansTheEnd(Extent given, Extent extent) {
  return given.isFixed() && extent.isOpen() && std::abs(given.fixed()) >= theEnd;
}

/// `use` of the position that `given` names along an axis of `extent`.
Extent atPosition(Extent given, Extent extent, function_ref<Extent(Extent)> use) {
  if (meansTheEnd(given, extent))
    return use(given > 0 ? extent : -1);
  if (isSurelyAtMost(0, given))
    return use(given);
  if (isSurelyBelow(given, 0))
    return use(given + extent);
  return ifEqual(minimum(given, 0), 0, use(isSurelyAtMost(given, 0) ? 0 : given),
                 use(given + extent));
}

/// How many of the positions from `low` up to `high` lie in an axis of `extent`. Each difference
/// simplifies on its own, so x[1:] and x[:-1] get one formula.
Extent overlap(Extent low, Extent high, Extent extent) {
  return maximum(minimum(minimum(high - low, high), minimum(extent - low, extent)), 0);
}

Tensor sliceByFormulas(const Tensor &x, int64_t axis, Extent start, Extent end, int64_t step) {
  Extent extent = x.extent(axis);
  for (Extent given : {start, end})
    if (meansTheEnd(given, extent) && std::abs(given.fixed()) < largestSize)
      require(*x.graph, isBetween(extent, 0, std::abs(given.fixed())),
              "it takes {0} for the end, but the axis has {1} elements", given, extent);
  auto first = [&](Extent position) {
    return step > 0 ? maximum(position, 0) : minimum(maximum(position, 0), extent - 1);
  };
  Extent span = atPosition(start, extent, [&](Extent from) {
    return atPosition(end, extent, [&](Extent to) {
      return step > 0 ? overlap(from, to, extent) : overlap(to + 1, first(from) + 1, extent);
    });
  });
  Extent count = ceilDiv(withoutSmallCases(span), std::abs(step));
  Extent offset = withoutSmallCases(atPosition(start, extent, first));
  return slice(x, axis, offset, count, isSurelyAtMost(count, 1) ? 1 : step);
}

/// How many steps of `size` it takes to cover `distance`, which may be negative.
Expr stepsOver(Expr distance, Expr size) {
  return select(distance > 0, quotient(DType::Int64, distance - 1, size) + 1, distance.like(0));
}

void requireStep(const Tensor &step) {
  Tensor isNotZero = castTo(step, DType::Bool);
  if (isKnown(step))
    return require(knownInteger(isNotZero), "its step is 0");
  sizeFrom(isNotZero, "the size of its step", {.min = 1});
}

} // namespace

Tensor sliceClamped(const Tensor &x, int64_t axis, const Tensor &start, const Tensor &end,
                    const Tensor &step) {
  std::optional<Extent> from = formulaOf(start), to = formulaOf(end), by = formulaOf(step);
  Extent extent = x.extent(axis);
  requireStep(step);
  if (extent == 0)
    return x;
  bool hasKnownStep = by && by->isFixed();
  int64_t longest = std::min(extent.highest(), largestSize);
  int64_t stride = hasKnownStep ? std::clamp(by->fixed(), -longest, longest) : 0;
  if (from && to && hasKnownStep)
    return sliceByFormulas(x, axis, *from, *to, stride);

  Tensor safeStep = map(step, [](Expr it) { return clamp(it, -farOutside, farOutside); });
  auto position = [&](const Tensor &given, int64_t leastBackwards) {
    return map(given, safeStep, [&](Expr it, Expr direction) {
      Expr absolute = select(it < 0, it + extent, it);
      return select(direction > 0, clamp(absolute, 0, extent),
                    clamp(absolute, leastBackwards, extent - 1));
    });
  };
  Tensor first = position(start, 0);
  Tensor length = map(first, position(end, -1), safeStep, [](Expr a, Expr b, Expr it) {
    return stepsOver(select(it > 0, b - a, a - b), maximum(it, -it));
  });
  Extent count = sizeFrom(length, "the length of the slice", {.max = extent});
  if (!hasKnownStep)
    return gather(x, first + iota(*x.graph, count) * safeStep, axis);
  first = map(first, [](Expr it) { return maximum(it, 0); });
  Extent offset = from == 0 ? 0 : sizeFrom(first, "the start", {.max = extent, .typical = 0});
  return slice(x, axis, offset, count, stride);
}

Extent lengthOfRange(const Tensor &start, const Tensor &limit, const Tensor &delta) {
  requireStep(delta);
  std::optional<Extent> from = formulaOf(start), to = formulaOf(limit), by = formulaOf(delta);
  if (from && to && by && by->isFixed() && (from->isOpen() || to->isOpen()))
    return ceilDiv(maximum(*by > 0 ? *to - *from : *from - *to, 0), std::abs(by->fixed()));

  DType type = isFloat(start.type) ? DType::Float64 : DType::Int64;
  Tensor length = mapTo(
      DType::Int64, {castTo(start, type), castTo(limit, type), castTo(delta, type)},
      [&](ArrayRef<Expr> it) {
        if (type == DType::Float64) {
          Expr steps = ceil((it[1] - it[0]) / it[2]);
          return convert(select(isNan(steps), steps.like(HUGE_VAL), maximum(steps, 0)), type,
                         DType::Int64);
        }
        // Unsigned, since the distance between two int64 may not fit one.
        Expr rises = it[2] > 0, low = select(rises, it[0], it[1]),
             high = select(rises, it[1], it[0]);
        Expr before = quotient(DType::UInt64, high - low - 1, select(rises, it[2], -it[2]));
        return select(low < high, smaller(DType::UInt64, before, before.like(INT64_MAX - 1)) + 1,
                      low.like(0));
      });
  if (!isKnown(length))
    return sizeFrom(length, "the number of its elements");
  int64_t count = knownInteger(length);
  require(count <= limits::elements, "its {0:e} elements pass the limit of {1}",
          static_cast<double>(count), limits::elements);
  return count;
}

} // namespace tenon::onnx
