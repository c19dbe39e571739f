#include "schedules/cpu/attention/Softmax.h"

#include "schedules/emit/BlockedSum.h"
#include "schedules/emit/VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

/// The softmax's denominator is one running sum over this many terms at most, and beyond that a sum
/// of blocks. All its terms are positive, so its error grows faster than a product's.
constexpr int64_t longestDenominator = 256, denominatorBlock = 64;

/// This ignores a NaN in `a`, whose own power will make the sum NaN.
Expr larger(Expr a, Expr b) { return select(a > b, a, b); }

} // namespace

Values unrolledLoop(const Emitter &emitter, const Index &count, int64_t unroll, Values initial,
                    function_ref<Values(Index, int64_t, Values)> body) {
  if (count.terms.empty())
    return emitter.unrolledLoop(count.constant, unroll, std::move(initial), body);
  Index rounds = emitter.divide(count, unroll).first;
  initial = emitter.loop({0, rounds}, initial, [&](const Index &round, Values carried) {
    for (int64_t turn = 0; turn < unroll; ++turn)
      carried = body(round * unroll + turn, turn, std::move(carried));
    return carried;
  });
  return emitter.loop({rounds * unroll, count}, initial, [&](const Index &index, Values carried) {
    return body(index, 0, std::move(carried));
  });
}

Expr ScoreVectors::largest() const {
  constexpr int64_t partials = 4; // to hide the latency of a comparison
  Values tops =
      unrolledLoop(emitter_, count_, partials, Values(partials, emitter_.floats(-HUGE_VAL)),
                   [&](const Index &number, int64_t turn, Values top) {
                     top[turn] = larger(load(number), top[turn]);
                     return top;
                   });
  Expr top = larger(larger(tops[0], tops[1]), larger(tops[2], tops[3]));
  return along_ == Along::Keys ? emitter_.acrossLanes(Combiner::Max, top) : top;
}

Expr ScoreVectors::addPowers(Expr shift) const {
  constexpr int64_t unroll = 2;
  auto add = [&](const Index &number, Expr sum) {
    Expr power = vectorExpOfNegative(load(number) - shift);
    store(power, number);
    return sum + power;
  };
  auto addRounds = [&](const Range &rounds, const Values &initial) {
    return emitter_.loop(rounds, initial, [&](const Index &round, Values sum) {
      for (int64_t turn = 0; turn < unroll; ++turn)
        sum[0] = add(round * unroll + turn, sum[0]);
      return sum;
    });
  };
  Extent most = count_.high();
  SumBlocking blocking = most.highest() <= longestDenominator
                             ? SumBlocking::none()
                             : SumBlocking{most / unroll, denominatorBlock / unroll};
  Index rounds = emitter_.divide(count_, unroll).first;
  Values sum = blockedSum(emitter_, {0, rounds}, blocking, {emitter_.floats(0)}, addRounds);
  sum = emitter_.loop({rounds * unroll, count_}, sum, [&](const Index &number, Values last) {
    return Values{add(number, last[0])};
  });
  return along_ == Along::Keys ? emitter_.acrossLanes(Combiner::Sum, sum[0]) : sum[0];
}

Expr ScoreVectors::exponentiate(std::optional<Expr> sink, std::optional<Expr> isBlind) const {
  Expr shift = largest();
  if (isBlind)
    shift = select(*isBlind, shift.like(0), shift);
  if (sink)
    shift = larger(*sink, shift);
  Expr sum = addPowers(shift);
  if (sink)
    sum = sum + vectorExpOfNegative(*sink - shift);
  // With no keys, the result is an empty sum: 0, and not 0 / 0.
  if (count_.low().lowest() <= 0)
    sum = select(equal(sum, 0), sum.like(1), sum);
  return isBlind ? select(*isBlind, sum.like(1), sum) : sum;
}

Expr ScoreVectors::zeroNanQueries(Expr sum) const {
  Expr isNumber = equal(sum, sum),
       total = emitter_.lane(emitter_.acrossLanes(Combiner::Sum, sum), 0);
  Value hasNone = equal(total, total).to<mlir::arith::ExtUIOp>(emitter_.builder.getI64Type());
  emitter_.ifInside(Index::of(hasNone, 0, 1), 1, [&] {
    update({0, count_},
           [&](Expr power, const Index &) { return select(isNumber, power, power.like(0)); });
  });
  return select(isNumber, sum, sum.like(1));
}

void ScoreVectors::update(const Range &range,
                          function_ref<Expr(Expr, const Index &)> function) const {
  emitter_.loop(range, [&](const Index &number) { store(function(load(number), number), number); });
}

} // namespace tenon
