// Simplifications of extents that cost too much to try on every formula.
#pragma once

#include "ir/Extent.h"

namespace tenon::onnx {

/// A formula that equals `extent` at every size. Where `extent` has a case of its own for a small
/// size, and the general case gives the same there, the special one is dropped: x[:n - 1] has
/// max(n - 1, 0) elements, though its end counts from the end when n is 0.
Extent withoutSmallCases(Extent extent);

} // namespace tenon::onnx
