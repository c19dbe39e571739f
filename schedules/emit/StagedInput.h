// Copies of the first operand of a matmul or a convolution, in the type that its kernel multiplies.
#pragma once

#include "schedules/emit/Kernel.h"

namespace tenon {

/// As many values of `element` as fill a register; of a type wider than float32, more registers.
int64_t valuesInVector(const Target &target, Type element);

/// A vector of what the kernel's convolution is padded with.
Expr paddingOf(const Kernel &kernel, Type element, int64_t width);

/// Values of the kernel's operand number `operand`, in the type of its sums.
Expr asFactors(const Kernel &kernel, Expr values, int64_t operand);

/// `copyMatrix`, from the kernel's first operand to a `destination` that may be of a wider type.
void copyInput(const Kernel &kernel, const Buffer &source, const Buffer &destination,
               const Index &rows, const Index &columns);

} // namespace tenon
