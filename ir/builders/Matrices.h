// Tensors seen as batches of matrices, which their last two dimensions hold.
#pragma once

#include "ir/builders/GraphBuilder.h"

namespace tenon {

/// A view of `tensor` with each matrix transposed.
inline Value swapLastTwo(const GraphBuilder &graph, Value tensor) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(rankOf(tensor)));
  std::swap(order.end()[-1], order.end()[-2]);
  return graph.transpose(tensor, order);
}

} // namespace tenon
