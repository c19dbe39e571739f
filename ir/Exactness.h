// Marks a matmul or a convolution whose result must be what a plain sum gives, as when its operands
// are whole numbers. Winograd's and Strassen's algorithms round differently, so they decline it.
//
// A pass that rebuilds, merges, splits or clones such an op must carry the mark over.
#pragma once

#include "ir/Ops.h"

namespace tenon {

inline constexpr llvm::StringLiteral exactAttr = "tenon.exact";

inline bool isExact(Operation *op) { return op->hasAttr(exactAttr); }

inline void markExact(Operation *op) {
  op->setAttr(exactAttr, mlir::UnitAttr::get(op->getContext()));
}

} // namespace tenon
