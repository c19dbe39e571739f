// A thin builder of loops and vectors, with which a generator reads like its loop nest.
#pragma once

#include "ir/builders/Expr.h"
#include "ir/target/Target.h"
#include "schedules/emit/Index.h"

namespace tenon {

using Values = SmallVector<Expr, 16>;

class Emitter {
public:
  Emitter(OpBuilder &builder, Location location, const Target &target)
      : builder(builder), location(location), target(target) {}

  Expr expr(Value value) const { return {builder, location, value}; }
  Expr value(const Index &index) const;

  /// Quotient and remainder of an index that is not negative.
  std::pair<Index, Index> divide(const Index &index, Extent by) const;
  /// The digits of `index` in the mixed radix `extents`, outermost first.
  Point split(Index index, ArrayRef<Extent> extents) const;
  Index min(const Index &a, const Index &b) const;
  Index max(const Index &a, const Index &b) const;

  /// Cuts [0, count) into `parts` even ranges, and gives the one numbered `part`.
  Range share(const Index &part, Extent parts, Extent count) const;

  /// Where one of some even chunks starts, or their end for one past the last.
  Index startOf(const Chunks &chunks, const Index &number) const;

  void loop(const Range &range, function_ref<void(Index)> body) const;
  /// A loop with carried values, like `scf.for` with `iter_args`. Gives their final values.
  Values loop(const Range &range, const Values &initial,
              function_ref<Values(Index, Values)> body) const;
  /// Goes through the chunks whose numbers are in `range`, or all of them.
  void loop(const Chunks &chunks, const Range &range, function_ref<void(Chunk)> body) const;
  void loop(const Chunks &chunks, function_ref<void(Chunk)> body) const;

  /// Goes through [0, extent), `unroll` at a time. The body also gets its position among the
  /// unrolled copies.
  Values unrolledLoop(Extent extent, int64_t unroll, Values initial,
                      function_ref<Values(Index, int64_t, Values)> body) const;

  /// Runs `inside` if 0 <= index < extent, and else `outside`.
  void ifInside(const Index &index, const Index &extent, function_ref<void()> inside,
                function_ref<void()> outside = nullptr) const;

  /// A switch on `index`. It emits `body` once for each value from `least` to `most` that `index`
  /// can take, with that value as a constant. For any other value, nothing runs.
  void switchOn(const Index &index, int64_t least, int64_t most,
                function_ref<void(int64_t)> body) const;

  /// `element` itself for a width of 1.
  Type vectorOf(Type element, int64_t width) const;
  /// A native float32 vector that repeats `number`.
  Expr floats(double number) const;
  /// As many zeros of `element` as a native vector has floats.
  Expr zeros(Type element) const;
  /// `value` as a vector of `width`; it may be one already.
  Expr splat(Expr value, int64_t width) const;
  Expr shuffle(Expr a, Expr b, ArrayRef<int64_t> lanes) const;
  /// The lanes of all the `parts`, which are alike and a power of two in number, in one vector.
  Expr join(ArrayRef<Expr> parts) const;
  Expr lane(Expr vector, int64_t position) const;
  /// `vector` with its lanes from `kept` on taken from `rest`.
  Expr keepFirst(Expr vector, const Index &kept, Expr rest) const;

  /// A vector of `width` booleans, of which the first `count` are true.
  Expr firstLanes(const Index &count, int64_t width) const;
  /// All the lanes of `vector` combined, in every lane.
  Expr acrossLanes(Combiner combiner, Expr vector) const;

  OpBuilder &builder;
  Location location;
  const Target &target;

private:
  std::pair<Index, Index> divideOpen(const Index &index, Extent by) const;
  void loopOpen(const Chunks &chunks, const Range &range, function_ref<void(Chunk)> body) const;
};

/// 1 for a scalar.
int64_t widthOf(Expr value);

} // namespace tenon
