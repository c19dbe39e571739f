// The tensors of an attention kernel, for one entry of the batch, and the work on them that its two
// loop nests share.
#pragma once

#include "schedules/AttentionShape.h"
#include "schedules/emit/Kernel.h"

namespace tenon {

/// `count` keys from `first` on.
struct KeyRange {
  Index first, count;
};

class AttentionOperands {
public:
  AttentionOperands(const Kernel &kernel, const Point &entry);

  /// Whether some query may not see some key.
  bool hidesKeys() const { return starts_ || ends_; }

  /// The first key that a query sees, and the one after its last. For several lanes of queries,
  /// these are vectors of i32.
  Expr startOf(const Index &query, Lanes lanes = oneLane) const;
  Expr endOf(const Index &query, Lanes lanes = oneLane) const;

  /// The keys from the first to the last that any of `queries` sees, and those that all of them do.
  KeyRange seenByAny(const Range &queries) const;
  KeyRange seenByAll(const Range &queries) const;

  bool rotates() const { return cosines_.has_value(); }

  /// Rotates `features` [D], a copy of one head of `query`, in place.
  void rotate(const Buffer &features, const Index &query) const;

  /// The floats that elements of the keys or the values stand for.
  Expr widen(Expr stored) const;

  /// The sink of `head`, in every lane.
  std::optional<Expr> sinkOf(const Index &head) const;

  /// The score region, with its extras seen through `view`, that writes to `scores`.
  Epilogue scoring(function_ref<Buffer(const Buffer &)> view, const Buffer &scores) const;

  AttentionOp op;
  AttentionShape shape;
  Buffer queries;      ///< [H, M, D]
  Buffer keys, values; ///< [K, L, D] and [K, L, E]
  Buffer results;      ///< [H, M, E]

private:
  Expr boundOf(const std::optional<Buffer> &bounds, Extent fallback, const Index &query,
               Lanes lanes) const;
  KeyRange seenBy(const Range &queries, bool all) const;

  const Kernel &kernel_;
  std::optional<Buffer> starts_, ends_, sinks_, cosines_, sines_;
  SmallVector<Buffer, 4> extras_; ///< [H, M, L]
};

} // namespace tenon
