// The steps that the attention operators share. Heads are [batch, head, position, feature].
#pragma once

#include "compiler/onnx/Node.h"

namespace tenon::onnx {

/// From [batch, position, heads * feature] to heads, and back.
Tensor splitHeads(const Tensor &x, Extent heads);
Tensor joinHeads(const Tensor &x);

/// Repeats each head of `x` so that there are `heads`.
Tensor shareHeads(const Tensor &x, Extent heads);

/// `x` after the positions in `past`, if there is one.
Tensor afterPast(const Tensor &past, const Tensor &x);

/// Query times key, times the node's `scale`, which by default is 1 / sqrt(features).
Tensor scoresOf(const Node &node, const Tensor &query, const Tensor &key);

/// True where a query may see a key: from `before` positions back to `after` positions ahead, or
/// without end on a side that is negative. The int64 `offset` is the first query's position.
Tensor visibleKeys(const Tensor &scores, const Tensor &offset, int64_t before, int64_t after);

/// True for the keys before each sequence's length.
Tensor visibleUpTo(const Tensor &scores, const Tensor &lengths);

/// What to add to `scores`: 0 where `visible`, and otherwise `penalty`.
Tensor maskAsBias(const Tensor &scores, const Tensor &visible, double penalty);

/// A rotary embedding, or with no `cosines` none.
struct Rotation {
  Tensor cosines, sines; ///< [batch, position, pair]
  bool interleaved = false;

  /// For only the first positions, or the first pairs of features.
  Rotation first(Extent positions) const;
  Rotation ofPairs(Extent pairs) const;

  /// With the batch and the positions of `heads`, which must have enough features.
  Rotation fittedTo(const Tensor &heads) const;

  Tensor of(const Tensor &heads) const;
};

/// A `tenon.attention`, for an operator that knows which keys each query sees. Only the first three
/// are needed.
struct Attention {
  Tensor query, keys, values;
  Rotation rotation; ///< of the query
  double scale = 0;  ///< if 0, it is 1 / sqrt(features)
  double cap = 0;    ///< if positive, the scaled scores become tanh(score / cap) * cap
  Tensor bias;       ///< which is added after that
  Tensor starts, ends, sinks;

  /// Whether `build` takes such a query.
  static bool suits(const Tensor &query);

  Tensor build() const;
};

} // namespace tenon::onnx
