// Reductions of a formula that no other kernel has. They run as register tiles of a loop nest.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// A tensor, and the axis that indexes each of its dimensions.
struct Indexed {
  Tensor tensor;
  Integers axes;
  /// If set, the first reduction axis is added to this one, and so goes through a window.
  std::optional<int64_t> windowAxis = std::nullopt;
};

/// Combines `formula` of the elements of `inputs` over `reduction`. The axes count through `shape`
/// and then `reduction`. The result has the type of the first input.
Tensor reduceOver(Combiner combiner, ArrayRef<Extent> shape, ArrayRef<Extent> reduction,
                  ArrayRef<Indexed> inputs, function_ref<Expr(ArrayRef<Expr>)> formula);

/// What a reduction of nothing gives.
Tensor identities(Graph &graph, Combiner combiner, DType type, ArrayRef<Extent> shape);

} // namespace tenon::onnx
