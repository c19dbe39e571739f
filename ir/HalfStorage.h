// Marks a float32 tensor that lies in memory as half floats. Kernels compute in float32 all the
// same: only their loads and stores convert, and only OpenCL has those.
#pragma once

#include "ir/Layout.h"

namespace tenon {

/// On a kernel or a concat, for its result.
inline constexpr llvm::StringLiteral halfStorageAttr = "tenon.half_storage";

inline bool isStoredAsHalves(Value tensor) {
  Operation *producer = rootOf(tensor).getDefiningOp();
  return producer && producer->hasAttr(halfStorageAttr);
}

/// What one element of `tensor` takes in memory.
inline int64_t storedBytesOf(Value tensor) {
  return isStoredAsHalves(tensor) ? 2 : bytesOf(elementOf(tensor));
}

} // namespace tenon
