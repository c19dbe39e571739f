#include "passes/quantization/Quantized.h"

#include "ir/support/Invariant.h"
#include "passes/Rewriting.h"
#include "passes/folding/Evaluate.h"

namespace tenon {
namespace {

/// How many dimensions at the front of `from`, `most` or fewer, hold as many elements as some at
/// the front of `to`; and how many those are.
std::pair<size_t, size_t> commonFront(ArrayRef<Extent> from, ArrayRef<Extent> to, size_t most) {
  for (size_t own = most; own > 0; --own)
    for (size_t other = 0; other <= to.size(); ++other)
      if (productOf(from.take_front(own)) == productOf(to.take_front(other)))
        return {own, other};
  return {0, 0};
}

/// The dimensions along which `parameter` varies are widened to a run that the reshape keeps
/// together, and it is repeated over that run.
Value reshapeParameter(const GraphBuilder &graph, Value parameter, ReshapeOp reshape) {
  Shape own(shapeOf(parameter)), from(shapeOf(reshape.getInput())), to(shapeOf(reshape));
  Shape result(to.size(), 1);
  if (productOf(own) == 1)
    return graph.reshape(parameter, result);
  auto varies = [](Extent extent) { return extent != 1; };
  auto reversed = [](ArrayRef<Extent> shape) { return Shape(llvm::reverse(shape)); };
  auto [first, firstOfResult] = commonFront(from, to, llvm::find_if(own, varies) - own.begin());
  auto [after, afterInResult] =
      commonFront(reversed(from), reversed(ArrayRef(to).drop_front(firstOfResult)),
                  llvm::find_if(llvm::reverse(own), varies) - own.rbegin());
  std::copy(from.begin() + first, from.end() - after, own.begin() + first);
  std::copy(to.begin() + firstOfResult, to.end() - afterInResult, result.begin() + firstOfResult);
  return graph.reshape(graph.broadcast(parameter, own), result);
}

Value sliceParameter(const GraphBuilder &graph, Value parameter, SliceOp slice) {
  Shape starts(slice.getStarts()), shape(shapeOf(slice));
  Integers steps(slice.getSteps());
  for (auto [d, extent] : llvm::enumerate(shapeOf(parameter))) {
    if (extent == 1) {
      starts[d] = 0;
      shape[d] = steps[d] = 1;
    }
  }
  return graph.slice(parameter, starts, steps, shape);
}

/// The scale or the zero point of the result of `view`, given that of its input.
Value viewParameter(const GraphBuilder &graph, Value parameter, Operation *view) {
  if (!parameter || isa<BroadcastOp>(view))
    return parameter;
  if (auto reshape = dyn_cast<ReshapeOp>(view))
    return reshapeParameter(graph, parameter, reshape);
  if (auto slice = dyn_cast<SliceOp>(view))
    return sliceParameter(graph, parameter, slice);
  return replayViews(graph, view, parameter);
}

bool isFixedConstant(Value tensor) { return isFixed(shapeOf(tensor)) && viewConstant(tensor); }

} // namespace

Quantized Quantized::of(DequantizeOp op) {
  return {op.getInput(), op.getScale(), op.getZero(), op.getUnsignedInput()};
}

std::optional<Quantized> Quantized::behind(const GraphBuilder &graph, Value value) {
  auto op = rootOf(value).getDefiningOp<DequantizeOp>();
  if (!op)
    return std::nullopt;
  Quantized viewed = of(op);
  for (Operation *view : viewsOf(value)) {
    viewed.elements = replayViews(graph, view, viewed.elements);
    viewed.scale = viewParameter(graph, viewed.scale, view);
    viewed.zero = viewParameter(graph, viewed.zero, view);
  }
  return viewed;
}

bool Quantized::isUniformAlong(int64_t dimension) const {
  auto isUniform = [&](Value parameter) {
    return !parameter || shapeOf(parameter)[dimension] == 1;
  };
  return isUniform(scale) && isUniform(zero);
}

bool Quantized::isPerTensor() const {
  return llvm::all_of(llvm::seq(rankOf(elements)), [&](int64_t d) { return isUniformAlong(d); });
}

bool Quantized::isConstant() const {
  return llvm::all_of(ArrayRef{elements, scale, zero},
                      [](Value operand) { return !operand || isFixedConstant(operand); });
}

DequantizeOp Quantized::dequantize(const GraphBuilder &graph) const {
  Type wide = zero && !scale ? Type(graph.builder.getI32Type()) : graph.builder.getF32Type();
  return DequantizeOp::create(graph.builder, graph.location, tensorOf(shapeOf(elements), wide),
                              elements, scale, zero, isUnsigned);
}

Value mapParameters(const GraphBuilder &graph, ValueRange parameters,
                    function_ref<Expr(ArrayRef<Expr>)> formula) {
  Shape shape(shapeOf(parameters.front()));
  for (Value parameter : parameters)
    for (auto [common, own] : llvm::zip(shape, shapeOf(parameter)))
      common = own == 1 ? common : own;
  Value result =
      graph.map(shape, parameters, {}, [&](const Body &body) { return formula(body.inputs); });
  return llvm::all_of(parameters, isFixedConstant) ? evaluateToConstant(graph, result) : result;
}

Value evaluateToConstant(const GraphBuilder &graph, Value value) {
  EvaluationBudget budget{INT64_MAX, INT64_MAX, neverStop};
  Evaluated result = unwrap(Evaluator(budget).evaluate(value));
  ArrayRef bytes(result.view.data, countOf(result.stored) * result.view.elementBytes);
  Value constant = createConstant(graph.builder, graph.location, withShape(value, result.stored),
                                  bytes, result.owner);
  return graph.broadcast(constant, shapeOf(value));
}

} // namespace tenon
