// The loop nest of one task of Strassen's algorithm.
//
//   for pair of row tiles:  compare their rows;  stage the seven sums of their quarters
//   for pair of panels:
//     for section of K:  for each of the seven products:
//       first pair of row tiles:  multiply, while staging the difference of two quarters of B
//       for the others:           multiply
//     for pair of row tiles:  combine the products;  epilogue
//   compute what is left as `tiled` does
//
// A row takes on the rounding errors, and the NaNs, of the row that it is paired with. A block in
// which two such rows differ much in magnitude is therefore all left to `tiled`.
#include "ir/weights/WellScaled.h"
#include "schedules/cpu/gemm/GemmBlock.h"
#include "schedules/cpu/gemm/Strassen.h"
#include "schedules/emit/KLoop.h"
#include "schedules/emit/PartialSums.h"
#include "schedules/emit/TileLoop.h"
#include "schedules/emit/Widening.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tenon::strassen {
namespace {

/// Sums of several rows of such a magnitude stay far from overflow.
constexpr double largestMagnitude = 1e15;

/// Each product's B is one quarter less another, or the quarter alone if they are the same.
/// Quarters count down a section of the first panel and then of the second.
using QuarterTable = std::array<int64_t, products>;
constexpr QuarterTable minuends{0, 1, 0, 2, 3, 1, 0}, subtrahends{0, 0, 2, 3, 3, 3, 3};

/// Each product's A, from the quarters in reading order.
Values sumsOf(const Values &a) {
  return {a[2] + a[3], a[3], a[2] - a[0], a[0], a[0] + a[1], a[1] - a[3], a[0] + a[3]};
}

/// The result's quarters, in reading order, from the products.
Values combine(const Values &p) {
  return {(p[1] + p[4]) + (p[5] + p[6]), p[3] + p[4], p[0] + p[1], (p[0] + p[3]) - (p[2] + p[6])};
}

/// `table[position]` at run time, with the table as the hexadecimal digits of one constant.
Index lookUp(const Emitter &emitter, const QuarterTable &table, const Index &position) {
  int64_t digits = 0;
  for (int64_t entry : llvm::reverse(table))
    digits = digits << 4 | entry;
  return Index::of(emitter.value(digits) >> emitter.value(position * 4) & 15, 0, 3);
}

/// The pairs of row tiles that one task has.
class RowBlock {
public:
  /// Pairs are numbered from `firstTile` on.
  RowBlock(Kernel &kernel, const Plan &plan, Range pairs, Index firstTile = 0)
      : kernel_(kernel), plan_(plan), pairs_(std::move(pairs)), firstTile_(std::move(firstTile)),
        lanes_(kernel.target.lanes), width_(plan.plain.width),
        narrowing_(unwrap(packedNarrowingOf(kernel))), sums_(kernel.scratch(plan.sumsLayout())),
        difference_(kernel.scratch({plan.k, width_})),
        products_(kernel.scratch({products, plan.pairsInBlock, plan.rows, width_})) {}

  /// Stages the sums of A. Gives an i1 that says whether all paired rows are alike in magnitude.
  Expr stageSums() const {
    Buffer foundUnlike = kernel_.scratch(Shape());
    Expr zero = kernel_.lane(kernel_.floats(0), 0);
    foundUnlike.store(zero, {});
    forEachPair(pairs_, [&](const Pair &pair) {
      Buffer top = kernel_.arguments[0].from(0, firstRowOf(pair, 0));
      Buffer bottom = kernel_.arguments[0].from(0, firstRowOf(pair, 1));
      kernel_.loop({0, pair.size}, [&](const Index &row) {
        Expr alike = areAlike(top.fixed(0, row), bottom.fixed(0, row));
        foundUnlike.store(select(alike, foundUnlike.load({}), zero.like(1)), {});
      });
      kernel_.loop(plan_.sections, [&](const Index &section) {
        kernel_.loop(plan_.k / run, [&](const Index &step) {
          kernel_.loop({0, pair.size}, [&](const Index &row) {
            for (int64_t first = 0; first < run; first += lanes_)
              stageVector(top, bottom, {section, placeOf(pair), row, step * run + first});
          });
        });
      });
    });
    return equal(foundUnlike.load({}), 0);
  }

  void emitProducts(const Index &panelPair) const {
    kernel_.loop(plan_.sections * products,
                 [&](const Index &number) { emitProduct(panelPair, number); });
  }

  void emitResults(const Index &panelPair) const {
    Buffer results = kernel_.scratch({2, plan_.rows, 2 * width_});
    Lanes whole{2, lanes_, lanes_};
    forEachPair(pairs_, [&](const Pair &pair) {
      kernel_.loop({0, pair.size}, [&](const Index &row) {
        for (int64_t column = 0; column < width_; column += lanes_) {
          Values all =
              products_.fixed(1, placeOf(pair)).load({0, row, column}, {0, products}, whole);
          for (auto [quarter, value] : llvm::zip(llvm::seq<int64_t>(4), combine(all)))
            results.store(value, {quarter / 2, row, quarter % 2 * width_ + column}, whole);
        }
      });
      kernel_.loop(2, [&](const Index &half) {
        kernel_.epilogue().storeFrom(results.fixed(0, half),
                                     {firstRowOf(pair, half), panelPair * 2 * width_}, pair.size,
                                     2 * width_);
      });
    });
  }

private:
  /// A pair of row tiles, and the height of each.
  struct Pair {
    Index number, size;
  };

  void forEachPair(const Range &pairs, function_ref<void(const Pair &)> body) const {
    const Chunks &tiles = plan_.plain.rowTiles;
    if (tiles.extent.isFixed())
      return kernel_.loop(plan_.rowPairs, pairs,
                          [&](const Chunk &pair) { body({pair.number, pair.size}); });
    int64_t lowest = TileLoop::lowestOf(tiles, ceilDiv(fewestOpenRows, tiles.size));
    kernel_.loop(pairs, [&](const Index &number) {
      Index tile = firstTile_ + number * 2;
      Index size = kernel_.startOf(tiles, tile + 1) - kernel_.startOf(tiles, tile);
      body({number, Index::of(kernel_.value(size), lowest, plan_.rows)});
    });
  }

  /// Where a pair of row tiles lies in this task's scratch.
  Index placeOf(const Pair &pair) const {
    return plan_.pairsInBlock == 1 ? 0 : pair.number - pairs_.begin;
  }

  Index firstRowOf(const Pair &pair, const Index &half) const {
    Index bound = kernel_.startOf(plan_.plain.rowTiles, firstTile_ + (pair.number + half) * 2);
    if (pair.size.isConstant())
      return bound - half * pair.size.constant;
    Value row = kernel_.value(bound) - kernel_.value(half) * kernel_.value(pair.size);
    return Index::of(row, 0, plan_.plain.problem.m);
  }

  /// False too if either row is not finite.
  Expr areAlike(const Buffer &first, const Buffer &second) const {
    Expr a = magnitudeOf(first), b = magnitudeOf(second);
    return (a <= b * wellScaledRatio) & (b <= a * wellScaledRatio) & (a < largestMagnitude);
  }

  /// The sum of the absolute values of a row.
  Expr magnitudeOf(const Buffer &row) const {
    constexpr int64_t chains = 4;
    Values sums = kernel_.unrolledLoop(
        plan_.plain.problem.k / lanes_, chains, Values(chains, kernel_.floats(0)),
        [&](const Index &vector, int64_t turn, Values carried) {
          Expr x = kernel_.splat(row.load({vector * lanes_}, {0, lanes_, lanes_}), lanes_);
          carried[turn] = carried[turn] + x.apply<mlir::math::AbsFOp>();
          return carried;
        });
    return kernel_.lane(
        kernel_.acrossLanes(Combiner::Sum, (sums[0] + sums[1]) + (sums[2] + sums[3])), 0);
  }

  /// One vector of each of the seven sums. `at` is a section, the pair's place, a row and a k.
  void stageVector(const Buffer &top, const Buffer &bottom, const Point &at) const {
    const Index &section = at[0], &place = at[1], &row = at[2], &k = at[3];
    Values quarters;
    for (const Buffer &half : {top, bottom})
      for (int64_t start : {int64_t{0}, plan_.k})
        quarters.push_back(kernel_.splat(
            half.load({row, section * (2 * plan_.k) + start + k}, {1, lanes_, lanes_}), lanes_));
    sums_.store(sumsOf(quarters), {section * products, place, row, k}, 0, {3, lanes_, lanes_});
  }

  /// The quarter of B that `table` names for product `number`, which counts on through the sections
  /// and then into the next pair of panels.
  Buffer quarterOf(const QuarterTable &table, const Index &panelPair, const Index &number) const {
    auto [pairs, inPair] = kernel_.divide(number, plan_.sections * products);
    auto [section, product] = kernel_.divide(inPair, products);
    auto [panel, half] = kernel_.divide(lookUp(kernel_, table, product), 2);
    return kernel_.arguments[1]
        .viewed(Layout::plain({plan_.plain.panels.count(), plan_.sections, 2, plan_.k, width_}))
        .fixed({(panelPair + pairs) * 2 + panel, section, half});
  }

  void emitProduct(const Index &panelPair, const Index &number) const {
    Buffer minuend = quarterOf(minuends, panelPair, number);
    Buffer subtrahend = quarterOf(subtrahends, panelPair, number);
    std::array next{quarterOf(minuends, panelPair, number + 1),
                    quarterOf(subtrahends, panelPair, number + 1)};
    Index product = kernel_.divide(number, products).second;

    auto keepQuarter = [&](Expr stored, const Point &point, Lanes lanes) {
      Expr value = widen(stored, narrowing_);
      difference_.store(value, point, lanes);
      return value;
    };
    auto keepDifference = [&](Expr stored, const Point &point, Lanes lanes) {
      Expr value = widen(stored, narrowing_);
      value = value - widen(subtrahend.load(point, lanes), narrowing_);
      difference_.store(value, point, lanes);
      return value;
    };

    Index second = pairs_.begin + 1;
    forEachPair({pairs_.begin, second}, [&](const Pair &pair) {
      kernel_.ifInside(
          lookUp(kernel_, minuends, product) - lookUp(kernel_, subtrahends, product), 1,
          [&] { emitTile(number, pair, minuend, next, keepQuarter); },
          [&] { emitTile(number, pair, minuend, next, keepDifference); });
    });
    forEachPair({second, pairs_.end},
                [&](const Pair &pair) { emitTile(number, pair, difference_, next, nullptr); });
  }

  /// One register tile of product `number`. The tiles between them fetch the `next` product's
  /// quarters.
  void emitTile(const Index &number, const Pair &pair, const Buffer &b, ArrayRef<Buffer> next,
                KLoopOptions::Convert stage) const {
    const GemmPlan &plain = plan_.plain;
    Extent pairs =
        plain.problem.m.isFixed() ? plan_.pairsInBlock : maximum(plain.rowTilesInBlock() / 2, 1);
    auto prefetchNext = [&](const Index &k, int64_t steps) {
      for (const Buffer &quarter : next)
        prefetchShare(kernel_, quarter, placeOf(pair), pairs, k, steps);
    };
    // Open rows have this code for several heights.
    int64_t unroll = plain.problem.m.isOpen() && hasWideVectors(kernel_.target) ? run / 4 : run;
    KLoopOptions options{.unroll = stage ? stagingUnroll : unroll, .convert = stage};
    if (plain.knobs.prefetch)
      options.prefetch = prefetchNext;
    std::pair<Index, Index> place = kernel_.divide(number, products);
    Buffer a = sums_.fixed({number, placeOf(pair)});
    Buffer sums = products_.fixed({place.second, placeOf(pair)});
    kernel_.switchOn(pair.size, 1, plan_.rows, [&](int64_t rows) {
      accumulate(kernel_, multiplyTile(kernel_, a, {0, 0, rows}, b, width_, options), place.first,
                 sums, 0);
    });
  }

  Kernel &kernel_;
  const Plan &plan_;
  Range pairs_;
  Index firstTile_;
  int64_t lanes_;
  int64_t width_;
  Narrowing narrowing_;
  Buffer sums_, difference_, products_;
};

void emitFixedRows(Kernel &kernel, const Plan &plan) {
  Point task = kernel.task({plan.plain.rowBlocks, plan.plain.columnBlocks});
  Range rowPairs = kernel.share(task[0], plan.plain.rowBlocks, plan.rowPairs.count());
  Range panelPairs = kernel.share(task[1], plan.plain.columnBlocks, plan.panelPairs);

  RowBlock block(kernel, plan, rowPairs);
  Index wholeEnd = kernel.min(panelPairs.end, plan.wholePairs);
  Expr areAlike = block.stageSums();
  Index end = Index::of(select(areAlike, kernel.value(wholeEnd), kernel.value(panelPairs.begin)), 0,
                        plan.panelPairs);
  kernel.loop({panelPairs.begin, end}, [&](const Index &pair) {
    block.emitProducts(pair);
    block.emitResults(pair);
  });
  emitGemmBlock(kernel, plan.plain,
                {kernel.arguments[0], kernel.arguments[1], 0, kernel.epilogue()},
                {rowPairs.begin * 2, rowPairs.end * 2}, {end * 2, panelPairs.end * 2});
}

/// `tiled` takes what is left of each group of panels while they are still in cache: an odd last
/// row tile, or all of them.
void emitOpenRows(Kernel &kernel, const Plan &plan) {
  const GemmPlan &plain = plan.plain;
  Extent group = plan.group, tiles = plain.rowTiles.count(), panels = plain.panels.count();
  plain.limitTasks(kernel);
  Point task = kernel.task({plain.rowBlocks, plain.columnBlocks});
  Range rowTiles = kernel.share(task[0], plain.rowBlocks, tiles);
  Range panelGroups = kernel.share(task[1], plain.columnBlocks, ceilDiv(panels, group));

  Expr pairs = kernel.value(rowTiles.end - rowTiles.begin) / 2 * (group - 1), none = pairs.like(0);
  RowBlock block(kernel, plan, {0, Index::of(pairs, 0, plan.pairsInBlock)}, rowTiles.begin);
  Expr hasProducts = block.stageSums() & (pairs > 0);
  Index panelPairs =
      Index::of(select(hasProducts, none.like(plan.wholePairs), none), 0, plan.wholePairs);

  // Too few rows leave everything to `tiled`, which then gets all its panels in the first round.
  Extent ahead = ifEqual(group, 1, panels, 0);
  Index end = kernel.min(panelGroups.end, panelGroups.begin + (panels - ahead + 1));
  kernel.loop({panelGroups.begin, end}, [&](const Index &number) {
    kernel.ifInside(number, panelPairs, [&] {
      block.emitProducts(number);
      block.emitResults(number);
    });
    Expr done = select(kernel.value(number) < kernel.value(panelPairs), pairs * 2, none);
    Index next = kernel.min(number + 1 + ahead, panelGroups.end);
    emitGemmBlock(kernel, plain, {kernel.arguments[0], kernel.arguments[1], 0, kernel.epilogue()},
                  {Index::of(kernel.value(rowTiles.begin) + done, 0, tiles), rowTiles.end},
                  {number * group, kernel.min(next * group, panels)});
  });
}

} // namespace

void generate(Kernel &kernel, Plan plan) {
  plan.plain.fillOptionalKnobs(kernel.target, packedNarrowingOf(kernel));
  if (plan.plain.problem.m.isFixed())
    emitFixedRows(kernel, plan);
  else
    emitOpenRows(kernel, plan);
}

} // namespace tenon::strassen
