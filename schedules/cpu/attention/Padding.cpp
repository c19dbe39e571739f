#include "schedules/cpu/attention/Padding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace tenon {
namespace {

/// A score this far below another has a weight of 0 in float32.
constexpr double vanishingGap = 104;

/// An i1: whether all of a vector of them are true.
Expr allOf(const Emitter &emitter, Expr flags) {
  return emitter.expr(mlir::vector::ReductionOp::create(emitter.builder, emitter.location,
                                                        mlir::vector::CombiningKind::AND, flags));
}

/// An i1: whether `key` is far below the first key for every query. A NaN is not.
Expr vanishes(const Emitter &emitter, const Buffer &scores, const Index &queries,
              const Index &key) {
  int64_t lanes = emitter.target.lanes;
  Values flags;
  for (int64_t first = 0; first < queries.high(); first += lanes) {
    auto scoreOf = [&](const Index &row) { return scores.load({row, first}, {1, lanes, lanes}); };
    Expr gap = emitter.keepFirst(scoreOf(0) - scoreOf(key), emitter.min(queries - first, lanes),
                                 emitter.floats(HUGE_VAL));
    flags.push_back(flags.empty() ? gap > vanishingGap : flags.back() & (gap > vanishingGap));
  }
  return allOf(emitter, flags.back());
}

/// An i1: whether the `rows` of `values` are finite.
Expr areFinite(const Emitter &emitter, const Buffer &values, const Range &rows) {
  int64_t lanes = emitter.target.lanes, features = values.extent(1).fixed();
  // A sum that overflows only costs the shortcut.
  Expr sum = emitter.loop(rows, {emitter.floats(0)}, [&](const Index &row, const Values &sums) {
    Expr part = emitter.floats(0);
    for (int64_t first = 0; first < features; first += lanes) {
      Lanes some{1, std::min(lanes, features - first), lanes};
      part = part + emitter.splat(values.load({row, first}, some), lanes);
    }
    return Values{sums[0] + part};
  })[0];
  return allOf(emitter, equal(sum * 0, 0));
}

} // namespace

Index keysBeforePadding(const Emitter &emitter, const Buffer &scores, const Index &queries,
                        const Buffer &values) {
  Extent keys = values.extent(0);
  auto upToAll = [&](Expr count) { return Index::of(count, 0, keys); };
  // A loop of one round or none: most texts have no padding, and are done after their last key.
  Expr all = emitter.value(keys), none = all.like(0);
  Expr hasKeys = emitter.value(minimum(keys, 1));
  Expr searched =
      emitter.loop({0, Index::of(hasKeys, 0, 1)}, {none}, [&](const Index &, const Values &) {
        return Values{select(vanishes(emitter, scores, queries, keys - 1), all, none)};
      })[0];
  Expr kept =
      emitter.loop({0, upToAll(searched)}, {all}, [&](const Index &key, const Values &before) {
        Expr isPadding = vanishes(emitter, scores, queries, key);
        return Values{select(isPadding, before[0], emitter.value(key + 1))};
      })[0];
  return upToAll(select(areFinite(emitter, values, {upToAll(kept), keys}), kept, all));
}

} // namespace tenon
