// Computing a stretch of the graph one part at a time, so that what passes between its kernels
// stays in cache. The parts have one shape where they can, and then share their code.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// The positions [begin, end) along `axis`, and all of the other dimensions.
struct Part {
  int64_t axis;
  Extent begin, end;
  auto operator<=>(const Part &) const = default;
};

/// Part number `number` of `count` equal ones.
Part equalPart(Value tensor, int64_t axis, int64_t number, int64_t count);

/// For each operand, a part of it, or null for all of it.
using OperandParts = SmallVector<std::optional<Part>, 4>;

/// What `part` of the result of `op` is computed from, if that can be computed alone.
std::optional<OperandParts> operandPartsOf(Operation *op, Part part);

/// A result that is used after a stretch, and the parts that make it up, in order.
struct Exit {
  Value result;
  SmallVector<Part> parts;
};

/// Replaces `stretch`, whose ops are in order, with a copy for each part and a concat for each
/// exit. Nothing else before its last op may use its results. It changes nothing unless every op
/// can compute the parts that are asked of it.
void computeInParts(ArrayRef<Operation *> stretch, ArrayRef<Exit> exits);

/// The bytes that stay near the cores from one kernel to the next. It is the same for all machines
/// with few threads, so that they compute the same kernels and can share records.
int64_t nearBytes(int64_t threads);

} // namespace tenon
