// Prints types, constants and the ops without side effects in OpenCL C 1.2.
//
// Integers are unsigned, so that they wrap, and a signed op reinterprets its operands. An i1 is an
// `int` of 0 or -1, as in the masks of vector comparisons. A vector whose width OpenCL lacks lies
// in the first lanes of the next that it has.
#pragma once

#include "ir/Ops.h"

#include <optional>
#include <string>

namespace tenon::opencl {

/// "float8", "ulong", ...
std::string typeName(Type type);

/// Exact, whatever the locale, and safe to use as an operand.
std::string literal(mlir::TypedAttr constant);

/// `count` lanes of a vector, from `first` on.
std::string swizzle(StringRef vector, int64_t first, int64_t count = 1);

/// The result of `op`, if it is one of the arith, math or vector ops that generators emit.
/// `operands` are names or literals.
std::optional<std::string> expressionOf(Operation *op, ArrayRef<std::string> operands);

} // namespace tenon::opencl
