// The functions of Kernels.h that reduce along an axis.
#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/tensors/Computes.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

void checkFloat(const Tensor &x) {
  require(isFloat(x.type), "it needs floats, but was given {0}", nameOf(x.type));
}

Tensor reduceAlong(Combiner combiner, const Tensor &x, int64_t axis) {
  if (x.extent(axis) == 1)
    return x;
  if (x.count() == 0)
    return identities(*x.graph, combiner, x.type, withExtent(x, axis, 1));
  return x.with(x.graph->ops().reduce(combiner, x.value, axis));
}

/// Cuts positions [start, start + parts * length) along `axis` into `parts`, and joins the values
/// of `formula` on them, element by element.
Tensor combineParts(Combiner combiner, DType type, ArrayRef<Tensor> inputs, int64_t axis,
                    Extent start, int64_t parts, Extent length,
                    function_ref<Expr(ArrayRef<Expr>)> formula) {
  SmallVector<Tensor> operands;
  SmallVector<SmallVector<size_t>> argumentsOfPart(parts);
  for (const Tensor &input : inputs) {
    bool isShared = input.extent(axis) == 1;
    Tensor cut = isShared ? input : divide(slice(input, axis, start, parts * length), axis, parts);
    for (int64_t part = 0; part < parts; ++part) {
      if (!isShared || part == 0)
        operands.push_back(isShared ? input : pick(cut, axis, part));
      argumentsOfPart[part].push_back(operands.size() - 1);
    }
  }
  return mapTo(type, operands, [&](ArrayRef<Expr> elements) {
    SmallVector<Expr> values;
    for (ArrayRef<size_t> arguments : argumentsOfPart)
      values.push_back(
          formula(llvm::map_to_vector(arguments, [&](size_t i) { return elements[i]; })));
    // Pairwise: each result joins the end of the queue.
    for (size_t next = 0; next + 1 < values.size(); next += 2)
      values.push_back(combine(combiner, values[next], values[next + 1]));
    return values.back();
  });
}

} // namespace

Tensor inSignedOrder(const Tensor &x) {
  if (!isUnsigned(x.type) || x.type == DType::Bool)
    return x;
  return map(x, [](Expr it) { return it ^ llvm::minIntN(it.type().getIntOrFloatBitWidth()); });
}

Tensor reduce(Combiner combiner, const Tensor &x, ArrayRef<int64_t> axes) {
  Integers sorted = checkAxes(axes, x.rank());
  Shape shape(x.shape());
  llvm::sort(sorted);
  for (int64_t axis : sorted)
    shape[axis] = 1;
  if (x.type == DType::Bool && x.count() == 0)
    return fill(*x.graph, x.type, shape, combiner == Combiner::Min);
  bool compares = combiner == Combiner::Max || combiner == Combiner::Min;
  Tensor result = compares ? inSignedOrder(x) : x;
  // Neighbouring axes are reduced as one.
  while (!sorted.empty()) {
    int64_t begin = sorted.pop_back_val(), end = begin + 1;
    while (!sorted.empty() && sorted.back() == begin - 1)
      begin = sorted.pop_back_val();
    result = reduceAlong(combiner, merge(result, begin, end), begin);
  }
  // Reducing no elements gives the lowest or the highest byte, which is no valid bool.
  if (x.type == DType::Bool && x.count().lowest() < 1)
    result = map(result, [](Expr it) { return clamp(it, 0, 1); });
  return reshape(compares ? inSignedOrder(result) : result, shape);
}

Tensor mean(const Tensor &x, ArrayRef<int64_t> axes) {
  Extent count = 1;
  for (int64_t axis : axes)
    count *= x.extent(axis);
  if (isFloat(x.type) || bitsOf(x.type) == 64)
    return reduce(Combiner::Sum, x, axes) / count;
  return castTo(mean(castTo(x, DType::Int64), axes), x.type);
}

Tensor mapReduce(Combiner combiner, DType type, ArrayRef<Tensor> inputs, ArrayRef<int64_t> axes,
                 function_ref<Expr(ArrayRef<Expr>)> formula) {
  constexpr int64_t mostParts = 8, shortestRun = 64, worthCutting = 4096;
  const Tensor &x = inputs[0];
  if (axes.empty() || x.count().typical() < worthCutting)
    return reduce(combiner, mapTo(type, inputs, formula), axes);
  // The map does the first steps of the reduction, along the longest axis.
  int64_t axis = x.axis(*llvm::max_element(
      axes, [&](int64_t a, int64_t b) { return x.extent(a).typical() < x.extent(b).typical(); }));
  Extent extent = x.extent(axis);
  int64_t parts = std::clamp<int64_t>(productOf(x.shape().drop_front(axis)).typical() / shortestRun,
                                      1, std::min(mostParts, extent.typical()));
  Tensor partial = combineParts(combiner, type, inputs, axis, 0, parts, extent / parts, formula);
  if (Extent rest = extent % parts; rest != 0) {
    Tensor tail = combineParts(combiner, type, inputs, axis, extent - rest, 1, rest, formula);
    partial = concat({partial, tail}, axis);
  }
  return reduce(combiner, partial, axes);
}

Tensor positionOf(Combiner combiner, const Tensor &x, int64_t axis, bool last) {
  Extent extent = x.extent(axis);
  require(*x.graph, isAtLeast(extent, 1), "axis {0} is empty", axis);
  DType type = extent.highest() <= INT32_MAX ? DType::Int32 : DType::Int64;
  Tensor positions = along(castTo(iota(*x.graph, extent), type), axis, x.rank());
  Tensor found = mapReduce(last ? Combiner::Max : Combiner::Min, type,
                           {x, reduce(combiner, x, axis), positions}, axis, [&](ArrayRef<Expr> it) {
                             Expr isExtreme = equal(it[0], it[1]) | isNan(it[0]);
                             return select(isExtreme, it[2], it[2].like(last ? 0 : extent - 1));
                           });
  return castTo(found, DType::Int64);
}

Tensor softmax(const Tensor &x, int64_t axis) {
  checkFloat(x);
  axis = x.axis(axis);
  return x.count() == 0 ? x : x.with(x.graph->ops().softmax(x.value, axis));
}

Tensor normalize(const Tensor &x, int64_t axis, double epsilon, bool centered) {
  checkFloat(x);
  axis = x.axis(axis);
  if (x.count() == 0)
    return x;
  // A denormal epsilon would count as 0, and turn a constant row into NaN.
  if (epsilon > 0)
    epsilon = std::max<double>(epsilon, std::numeric_limits<float>::min());
  Value rows = merge(x, axis, x.rank()).value;
  rows = x.graph->ops().normalize(rows, axis, static_cast<float>(epsilon), centered);
  return reshape(x.with(rows), x.shape());
}

} // namespace tenon::onnx
