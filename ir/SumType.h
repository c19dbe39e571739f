// The type in which a matmul or a convolution adds up its products.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// i32 for factors of 8 bits, and otherwise the factors' own element.
inline Type sumTypeOf(Type factor) {
  return factor.isInteger(8) ? mlir::IntegerType::get(factor.getContext(), 32) : factor;
}

} // namespace tenon
