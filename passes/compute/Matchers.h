// The ops that a compute may turn out to be. Each function builds its op and gives the result, or
// else builds nothing and gives null.
#pragma once

#include "passes/compute/Accesses.h"

namespace tenon {

/// The two operands of a sum of products, as a matmul or a convolution takes them.
struct Product {
  /// Null unless the term of `op` is one input times another, or those widened from 8 to 32 bits.
  static std::optional<Product> of(ComputeOp op);

  Access input, weight;
  bool isInputUnsigned = false;
};

Value matchMatmul(const GraphBuilder &graph, const Computation &computation,
                  const Product &product);
Value matchConv(const GraphBuilder &graph, const Computation &computation, const Product &product);

/// These two are for a term that is the element of the one input.
Value matchPool(const GraphBuilder &graph, const Computation &computation);
Value matchReduce(const GraphBuilder &graph, const Computation &computation);

/// For a compute with no reduction axes, which is always a map, or several side by side.
Value asMaps(const GraphBuilder &graph, ComputeOp op);

} // namespace tenon
