// How a model that draws random numbers gets its seed.
#pragma once

#include "ir/Ops.h"

namespace tenon {

namespace port {
/// Marks the last argument of the model's function, an i64[2] of the seed and the number of the
/// run. The runtime supplies it, so it has no name and is none of the model's inputs.
inline constexpr llvm::StringLiteral seed = "tenon.seed";
} // namespace port

inline bool takesSeed(FuncOp function) {
  unsigned count = function.getNumArguments();
  return count > 0 && function.getArgAttr(count - 1, port::seed);
}

} // namespace tenon
