#include "compiler/onnx/tensors/Computes.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Views.h"
#include "ir/Compute.h"
#include "ir/Layout.h"

namespace tenon::onnx {
namespace {

/// A loop nest has an input copied unless its rows lie along memory, as a transposed one's do not.
Indexed alongMemory(Indexed input) {
  std::optional<Layout> layout = layoutFromPlainRoot(input.tensor.value);
  if (std::optional<int64_t> inner = layout ? layout->innerDimension() : std::nullopt) {
    input.tensor = moveAxis(input.tensor, *inner, -1);
    std::rotate(input.axes.begin() + *inner, input.axes.begin() + *inner + 1, input.axes.end());
  }
  return input;
}

} // namespace

Tensor reduceOver(Combiner combiner, ArrayRef<Extent> shape, ArrayRef<Extent> reduction,
                  ArrayRef<Indexed> inputs, function_ref<Expr(ArrayRef<Expr>)> formula) {
  const Tensor &first = inputs.front().tensor;
  Computation computation{combiner, joined(shape, reduction), std::ssize(shape), {}, {}};
  if (productOf(computation.extents) == 0)
    return identities(*first.graph, combiner, first.type, shape);
  requireShape(*first.graph, shape);
  for (const auto &[tensor, axes, windowAxis] : llvm::map_range(inputs, alongMemory)) {
    Access access{tensor.value, {}};
    for (int64_t axis : axes) {
      access.indices.push_back(AffineIndex::of(axis, computation.extents.size()));
      access.indices.back().coefficients[computation.rank] += axis == windowAxis;
    }
    computation.accesses.push_back(std::move(access));
  }
  return first.with(computation.build(first.graph->ops(),
                                      [&](const Body &body) { return formula(body.inputs); }));
}

Tensor identities(Graph &graph, Combiner combiner, DType type, ArrayRef<Extent> shape) {
  return generate(graph, type, shape, {}, {}, [&](const Body &body) {
    return identityOf(body.builder, body.location, combiner, computedElement(body.builder, type));
  });
}

} // namespace tenon::onnx
