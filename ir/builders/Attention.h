// The parts of `tenon.attention` that also make sense on their own, as maps and views.
#pragma once

#include "ir/builders/GraphBuilder.h"

namespace tenon {

/// The rotary embedding of `x` [..., H, M, D], by `cosines` and `sines` [..., M, P]. It turns P
/// pairs of features: i and i + P, or if `interleaved` 2i and 2i + 1.
Value rotate(const GraphBuilder &graph, Value x, Value cosines, Value sines, bool interleaved);

/// `perQuery` [..., M] as a view of `shape` [..., H, M, N].
Value forAllHeads(const GraphBuilder &graph, Value perQuery, ArrayRef<Extent> shape);

/// The query of `op`, after its rotation if it has one.
Value rotatedQuery(const GraphBuilder &graph, AttentionOp op);

/// The keys or the values of `op` as floats.
Value widened(const GraphBuilder &graph, AttentionOp op, Value cache);

/// Those floats, with a head for each head of the query.
Value forEachQueryHead(const GraphBuilder &graph, AttentionOp op, Value cache);

} // namespace tenon
