// Matmul by one level of Strassen's scheme: seven products of halves in place of eight. The halves
// are two neighbouring row tiles, the two ends of the depth, and two neighbouring panels. The
// weight is packed as for `tiled`, and its parts are subtracted on the way into the cache.
//
//   for pair of row tiles of this block:  check them;  stage their seven sums
//   for pair of panels of this block:
//     for each of the seven products:
//       first pair of row tiles:  multiply, while staging the difference of two quarters
//       for the others:           multiply
//     for pair of row tiles:  combine the products;  epilogue
//   emit what is left as `tiled` does
//
// A row takes on the rounding errors, and the NaNs, of the row that it is paired with. A block in
// which two such rows are unlike is therefore all left over.
#include "ir/weights/WellScaled.h"
#include "schedules/cpu/gemm/Matmul.h"
#include "schedules/model/Costs.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace tenon {
namespace {

constexpr int64_t products = 7;

/// The sums of a row tile lie in runs of this many along the depth, so that it reads one stream.
constexpr Extent run = 16;

/// Of the sums that one thread stages.
constexpr int64_t mostStagedBytes = 8 << 20;

/// Each product's right side is one quarter less another, or the quarter alone if they are the
/// same. Quarters count down the first panel and then the second; the last entry is the next
/// pair's.
using QuarterTable = std::array<int64_t, products + 1>;
constexpr QuarterTable minuends{0, 1, 0, 2, 3, 1, 0, 4}, subtrahends{0, 0, 2, 3, 3, 3, 3, 4};

/// Each product's left side, from the quarters in reading order.
Values leftSides(const Values &a) {
  return {a[2] + a[3], a[3], a[2] - a[0], a[0], a[0] + a[1], a[1] - a[3], a[0] + a[3]};
}

/// The result's quarters, in reading order.
Values combined(const Values &p) {
  return {(p[1] + p[4]) + (p[5] + p[6]), p[3] + p[4], p[0] + p[1], (p[0] + p[3]) - (p[2] + p[6])};
}

Index lookUp(const Emitter &emitter, const QuarterTable &table, const Index &position) {
  int64_t digits = 0;
  for (int64_t entry : llvm::reverse(table))
    digits = digits << 4 | entry;
  return Index::of(emitter.value(digits) >> emitter.value(position * 4) & 15, 0, table.back());
}

struct Plan {
  Plan(const GemmShape &shape, const Target &target, Schedule schedule)
      : plain(shape, target, withPlainKnobs(std::move(schedule))), depth(shape.depth / 2),
        wholePairs(shape.columns / (2 * plain.width)),
        panelPairs(ceilDiv(plain.panels.count(), 2)) {
    plain.rowTiles = Chunks::among(shape.rows, roundUp(plain.rowTiles.count(), 2));
    auto [larger, smaller] = plain.rowTiles.groups;
    rowPairs = {{{{ceilDiv(larger.count, 2), larger.size}, {smaller.count / 2, smaller.size}}}};
    plain.rowBlocks = std::min(plain.rowBlocks, rowPairs.count());
    plain.columnBlocks = std::min(plain.columnBlocks, panelPairs);
    pairsInBlock = ceilDiv(rowPairs.count(), plain.rowBlocks);
  }

  static Schedule withPlainKnobs(Schedule schedule) {
    schedule.values.insert({{"unroll", 4}, {"partials", 1}});
    return schedule;
  }

  /// [products][pairs of a block][rows][depth], with the products kept off each other's cache sets.
  Layout sumsLayout() const {
    Extent rows = rowPairs.largest();
    Layout layout = Layout::plain({products, pairsInBlock, depth / run, rows, run});
    layout.dimensions[0][0].stride = roundUp(pairsInBlock * rows * depth, 32) + 16;
    return *layout.transposed({0, 1, 3, 2, 4}).reshaped({products, pairsInBlock, rows, depth});
  }

  int64_t stagedBytes() const { return products * pairsInBlock * rowPairs.largest() * depth * 4; }

  GemmPlan plain; ///< with an even number of row tiles
  Extent depth;   ///< of one of the seven products
  int64_t wholePairs, panelPairs;
  Chunks rowPairs; ///< each as high as its first tile; a lower second tile overlaps that by a row
  int64_t pairsInBlock;
};

/// The pairs of row tiles that one thread has.
class Band {
public:
  Band(Kernel &kernel, const Plan &plan, Range pairs)
      : kernel_(kernel), plan_(plan), pairs_(std::move(pairs)), lanes_(kernel.target.lanes),
        width_(plan.plain.width), sums_(kernel.scratch(plan.sumsLayout())),
        staged_(kernel.scratch({plan.depth, width_})),
        products_(kernel.scratch({products, plan.pairsInBlock, plan.rowPairs.largest(), width_})) {}

  /// Stages the left sides. Gives an i1 that says whether all paired rows are alike.
  Expr stageSums() const {
    Buffer unlike = kernel_.scratch(Shape());
    Expr zero = kernel_.lane(kernel_.floats(0), 0);
    unlike.store(zero, {});
    kernel_.loop(plan_.rowPairs, pairs_, [&](const Chunk &pair) {
      Buffer top = kernel_.arguments[0].from(0, startOf(pair, 0));
      Buffer bottom = kernel_.arguments[0].from(0, startOf(pair, 1));
      kernel_.loop(pair.size, [&](const Index &row) {
        Expr a = magnitudeOf(top.fixed(0, row)), b = magnitudeOf(bottom.fixed(0, row));
        Expr alike = (a <= b * wellScaledRatio) & (b <= a * wellScaledRatio) & (a < 1e15);
        unlike.store(select(alike, unlike.load({}), zero.like(1)), {});
      });
      kernel_.loop(plan_.depth / run, [&](const Index &step) {
        kernel_.loop(pair.size, [&](const Index &row) {
          for (int64_t first = 0; first < run; first += lanes_) {
            Index k = step * run + first;
            Values quarters;
            for (const Buffer &half : {top, bottom})
              for (int64_t end : {0, 1})
                quarters.push_back(kernel_.splat(
                    half.load({row, k + end * plan_.depth}, {1, lanes_, lanes_}), lanes_));
            sums_.store(leftSides(quarters), {0, placeOf(pair), row, k}, 0, {3, lanes_, lanes_});
          }
        });
      });
    });
    return equal(unlike.load({}), 0);
  }

  void emitProducts(const Index &panelPair) const {
    Buffer quarters =
        kernel_.arguments[1]
            .viewed(Layout::plain({2 * plan_.plain.panels.count(), plan_.depth, width_}))
            .from(0, panelPair * 4);
    kernel_.loop(products, [&](const Index &product) { emitProduct(quarters, product); });
  }

  void emitResults(const Index &panelPair) const {
    Buffer results = kernel_.scratch({2, plan_.rowPairs.largest(), 2 * width_});
    Lanes whole{2, lanes_, lanes_};
    kernel_.loop(plan_.rowPairs, pairs_, [&](const Chunk &pair) {
      kernel_.loop(pair.size, [&](const Index &row) {
        for (int64_t column = 0; column < width_; column += lanes_) {
          Values all =
              products_.fixed(1, placeOf(pair)).load({0, row, column}, {0, products}, whole);
          for (auto [quarter, value] : llvm::zip(llvm::seq<int64_t>(4), combined(all)))
            results.store(value, {quarter / 2, row, quarter % 2 * width_ + column}, whole);
        }
      });
      kernel_.loop(2, [&](const Index &half) {
        kernel_.epilogue().storeFrom(results.fixed(0, half), {0, startOf(pair, half), pair.size},
                                     {0, panelPair * 2 * width_, 2 * width_});
      });
    });
  }

private:
  Index placeOf(const Chunk &pair) const {
    return plan_.pairsInBlock == 1 ? 0 : pair.number - pairs_.begin;
  }

  /// The first row of one half of a pair.
  Index startOf(const Chunk &pair, const Index &half) const {
    return kernel_.startOf(plan_.plain.rowTiles, (pair.number + half) * 2) - half * pair.size;
  }

  /// The sum of the absolute values of a row.
  Expr magnitudeOf(const Buffer &row) const {
    constexpr int64_t chains = 4;
    Values sums = kernel_.unrolledLoop(
        2 * plan_.depth / lanes_, chains, Values(chains, kernel_.floats(0)),
        [&](const Index &vector, int64_t turn, Values carried) {
          Expr x = kernel_.splat(row.load({vector * lanes_}, {0, lanes_, lanes_}), lanes_);
          carried[turn] = carried[turn] + x.apply<mlir::math::AbsFOp>();
          return carried;
        });
    return kernel_.lane(
        kernel_.acrossLanes(Combiner::Sum, (sums[0] + sums[1]) + (sums[2] + sums[3])), 0);
  }

  void emitProduct(const Buffer &quarters, const Index &product) const {
    Narrowing narrowing =
        std::get<PanelPacking>(*choiceOf(kernel_.op).preferences.packing).narrowing;
    Index minuend = lookUp(kernel_, minuends, product);
    Index subtrahend = lookUp(kernel_, subtrahends, product);
    std::array next{quarters.fixed(0, lookUp(kernel_, minuends, product + 1)),
                    quarters.fixed(0, lookUp(kernel_, subtrahends, product + 1))};

    auto emitTile = [&](const Chunk &pair, const Buffer &right, TileOptions::Prepare prepare) {
      // The tiles between them fetch the next product's quarters.
      auto prefetch = [&](const Index &k, int64_t steps) {
        for (const Buffer &quarter : next)
          prefetchShare(quarter, placeOf(pair), plan_.pairsInBlock, k, steps);
      };
      TileOptions options{prepare ? stagingUnroll : run, 1, prepare};
      if (plan_.plain.schedule["prefetch"])
        options.prefetch = prefetch;
      multiply(kernel_, sums_.fixed({product, placeOf(pair)}), {0, 0, pair.size}, right, width_,
               options)
          .store(products_.fixed({product, placeOf(pair)}), 0, 0);
    };
    kernel_.loop(plan_.rowPairs, {pairs_.begin, pairs_.begin + 1}, [&](const Chunk &pair) {
      auto emitFirstTile = [&](bool subtracts) {
        emitTile(
            pair, quarters.fixed(0, minuend), [&](Expr stored, const Point &point, Lanes lanes) {
              Expr value = widen(stored, narrowing);
              if (subtracts)
                value = value - widen(quarters.fixed(0, subtrahend).load(point, lanes), narrowing);
              staged_.store(value, point, lanes);
              return value;
            });
      };
      kernel_.ifInside(
          minuend - subtrahend, 1, [&] { emitFirstTile(false); }, [&] { emitFirstTile(true); });
    });
    kernel_.loop(plan_.rowPairs, {pairs_.begin + 1, pairs_.end},
                 [&](const Chunk &pair) { emitTile(pair, staged_, nullptr); });
  }

  Kernel &kernel_;
  const Plan &plan_;
  Range pairs_;
  int64_t lanes_;
  Extent width_;
  Buffer sums_, staged_, products_;
};

class StrassenMatmul : public TiledMatmul {
public:
  StringRef name() const override { return "strassen"; }

  bool applies(Workload workload) const override {
    return TiledMatmul::applies(workload) && workload.op->hasAttr(wellScaledAttr) &&
           gemmOf(workload.op).depth % (2 * run) == 0 && !workload.target.machine.hoistsLoads;
  }

  std::vector<Knob> knobs(Workload workload) const override {
    GemmShape shape = gemmOf(workload.op);
    int64_t vectors = shape.columns / (2 * workload.target.lanes);
    std::vector<int64_t> rows = allUpTo(workload.target.registers / 2 - 1);
    rows.erase(rows.begin());
    return {{"rows", rows},
            {"vectors", allUpTo(std::min<int64_t>(vectors, 6))},
            {"row_blocks", countsUpTo(shape.rows / 16)},
            {"column_blocks", countsUpTo(std::min<int64_t>(vectors, 16))},
            {"prefetch", {0, 1}},
            {"channel_block", {0, 16, 32, 64}}};
  }

  Error check(Workload workload, const Schedule &schedule) const override {
    int64_t bytes = Plan(gemmOf(workload.op), workload.target, schedule).stagedBytes();
    if (bytes > mostStagedBytes)
      return fail(Fault::IllegalSchedule, "'{0}' stages {1} bytes, and the most is {2}",
                  schedule.str(), bytes, mostStagedBytes);
    return Error::success();
  }

  Schedule defaultSchedule(Workload workload) const override {
    std::vector<Knob> knobs = this->knobs(workload);
    Cheapest cheapest(*this, workload);
    for (int64_t vectors : knobs[1].values) {
      int64_t rows = knobs[0].values.back();
      while (registersFor(workload.target, rows, vectors) > workload.target.registers && rows > 2)
        --rows;
      for (int64_t rowBlocks : knobs[2].values)
        for (int64_t columnBlocks : knobs[3].values)
          // A module for one thread may still be loaded with more.
          if (rowBlocks * columnBlocks > 1)
            cheapest.offer({"strassen",
                            {{"rows", rows},
                             {"vectors", vectors},
                             {"row_blocks", rowBlocks},
                             {"column_blocks", columnBlocks},
                             {"prefetch", 1},
                             {"channel_block", 0}}});
    }
    return cheapest.best();
  }

  Estimate estimate(Workload workload, const Schedule &schedule) const override {
    const Target &target = workload.target;
    Plan plan(gemmOf(workload.op), target, schedule);
    const GemmPlan &plain = plan.plain;
    const GemmShape &shape = plain.shape;
    auto real = [](int64_t value) { return static_cast<double>(value); };
    int64_t rows = plan.rowPairs.largest(), vectors = plain.width / target.lanes;

    // One product, for one pair of panels. Each block's first tile also stages, and a panel that
    // outgrows L1 comes from L2.
    int64_t panelBytes = plan.depth * plain.width * 4;
    double product = real(plain.rowBlocks * plan.depth * vectors) * stagingCyclesPerVector +
                     reloadCycles(target, real(2 * panelBytes * plan.rowPairs.count()),
                                  std::min(panelBytes, target.l2Bytes / 2));
    for (Chunks::Group pairs : plan.rowPairs.groups)
      product +=
          real(pairs.count) * (real(plan.depth) * cyclesPerStep(target, pairs.size, vectors) +
                               2 * tileOverhead + real(pairs.size * vectors));
    int64_t sumBytes = plan.stagedBytes() * plain.rowBlocks;
    int64_t weightBytes = bytesOf(workload.op->getOperand(1));
    double cycles =
        product * (real(products * plan.wholePairs) +
                   4 * real(plain.panels.count() - 2 * plan.wholePairs)) +
        real(shape.rows * ceilDiv(shape.columns, target.lanes)) * (4 + epilogueCycles(workload)) +
        real(sumBytes * plain.columnBlocks) / summedBytesPerCycle +
        reloadCycles(target, real(sumBytes * plan.wholePairs), plan.stagedBytes()) +
        reloadCycles(target, real(weightBytes * plain.rowBlocks), INT64_MAX) +
        exchangeCycles(target, shape.leftBytes + shape.rows * shape.columns * 4, plain.rowBlocks);
    // The largest block sets the pace.
    cycles *=
        real(plan.pairsInBlock * plain.rowBlocks * roundUp(plan.panelPairs, plain.columnBlocks) +
             3 * plan.rowPairs.count() * plan.panelPairs) /
        real(4 * plan.rowPairs.count() * plan.panelPairs);

    int64_t tiles = plain.rowBlocks * plain.columnBlocks;
    return {.time = elapsedTime(target, {.compute = cycles}, tiles,
                                weightBytes * std::min(target.threads, plain.rowBlocks)),
            .tasks = tiles,
            .registers = registersFor(target, rows, vectors),
            .unrolled = rows * vectors * run,
            .loadsPerStep = real(rows + vectors) / real(rows * vectors),
            .usefulShare = real(2 * plan.wholePairs) / real(plain.panels.count()),
            .innerBytes = panelBytes,
            .outerBytes = plan.stagedBytes(),
            .streamedBytes = weightBytes * plain.rowBlocks};
  }

  LayoutPreferences preferences(Workload workload, const Schedule &schedule) const override {
    LayoutPreferences wishes = TiledMatmul::preferences(workload, schedule);
    wishes.input = Layout::plain(shapeOf(workload.op->getOperand(0)));
    return wishes;
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    Plan plan(gemmOf(kernel.op), kernel.target, schedule);
    Point task = kernel.task({plan.plain.rowBlocks, plan.plain.columnBlocks});
    Range rowPairs = kernel.share(task[0], plan.plain.rowBlocks, plan.rowPairs.count());
    Range panelPairs = kernel.share(task[1], plan.plain.columnBlocks, plan.panelPairs);

    Band band(kernel, plan, rowPairs);
    Index whole = kernel.min(panelPairs.end, plan.wholePairs);
    Index end =
        Index::of(select(band.stageSums(), kernel.value(whole), kernel.value(panelPairs.begin)), 0,
                  plan.panelPairs);
    kernel.loop({panelPairs.begin, end}, [&](const Index &pair) {
      band.emitProducts(pair);
      band.emitResults(pair);
    });
    emitBlock(kernel, plan.plain, kernel.arguments[0], kernel.arguments[1], 0, kernel.epilogue(),
              {rowPairs.begin * 2, rowPairs.end * 2}, {end * 2, panelPairs.end * 2});
  }

private:
  static constexpr double stagingCyclesPerVector = 1.5, summedBytesPerCycle = 10;
};

} // namespace

const CpuAlgorithm &strassenMatmul() {
  static const StrassenMatmul algorithm;
  return algorithm;
}

} // namespace tenon
