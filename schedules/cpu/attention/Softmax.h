// The softmax of an attention kernel, over vectors of scores in scratch.
#pragma once

#include "schedules/emit/Buffer.h"

namespace tenon {

/// Goes through [0, count), `unroll` at a time, as `Emitter::unrolledLoop` does for an extent.
Values unrolledLoop(const Emitter &emitter, const Index &count, int64_t unroll, Values initial,
                    function_ref<Values(Index, int64_t, Values)> body);

/// Some vectors of scores: the rows of a matrix that is one vector wide.
class ScoreVectors {
public:
  /// The lanes of a vector are either one key of several queries, or several keys of one query.
  enum class Along { Queries, Keys };

  ScoreVectors(const Emitter &emitter, const Buffer &scores, const Index &count, Along along)
      : emitter_(emitter), scores_(scores), count_(count), along_(along) {}

  /// Replaces each score with exp(score - largest), and gives each lane's denominator. It is 1 for
  /// a lane that `isBlind`, whose scores are all -inf, and where there are no scores.
  Expr exponentiate(std::optional<Expr> sink, std::optional<Expr> isBlind) const;

  /// The two steps of that: the largest score, and the sum of exp(score - shift).
  Expr largest() const;
  Expr addPowers(Expr shift) const;

  /// Gives weights of 0 to the queries whose `sum` is NaN, and gives the sum with 1 for those. They
  /// still multiply the values, so that a NaN or an infinity among those shows.
  Expr zeroNanQueries(Expr sum) const;

  /// Replaces each vector in `range` with `function` of it and its number.
  void update(const Range &range, function_ref<Expr(Expr, const Index &)> function) const;

private:
  Lanes whole() const { return {1, emitter_.target.lanes, emitter_.target.lanes}; }
  Expr load(const Index &number) const { return scores_.load({number, 0}, whole()); }
  void store(Expr value, const Index &number) const { scores_.store(value, {number, 0}, whole()); }

  const Emitter &emitter_;
  Buffer scores_;
  Index count_;
  Along along_;
};

} // namespace tenon
