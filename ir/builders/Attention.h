// What passes and kernels share about `tenon.attention`, and those parts of it that also make sense
// on their own, as maps and views.
#pragma once

#include "ir/builders/GraphBuilder.h"

namespace tenon {

/// Fewer queries than this leave most lanes of a vector idle, and count as decoding.
inline constexpr int64_t manyQueries = 4;

/// Marks an attention of few queries over a part of the keys, which leaves its softmax unfinished.
/// Its weights are exp(score - shift), where the shift is the largest score or the lowest float.
/// Its result has two more columns: the shift, and the sum of the weights.
inline constexpr llvm::StringLiteral partialAttr = "tenon.partial";
inline bool isPartial(Operation *attention) { return attention->hasAttr(partialAttr); }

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
