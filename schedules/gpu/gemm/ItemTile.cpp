#include "schedules/gpu/gemm/ItemTile.h"

#include "ir/SumType.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon::gpu {
namespace {

/// Adding up the slices takes a load and an addition for each. Beyond `flatSlices` it takes no
/// more, since it is then done as a tree.
constexpr int64_t sliceInstructions = 2, flatSlices = 16;

constexpr int64_t mostSplits = 32;

/// How many running totals `blockedSum` keeps beside the sum of the block at hand.
int64_t outerLevelsOf(SumBlocking blocking) {
  constexpr int64_t blocksInLevel = 64; // its fan-in
  int64_t blocks = ceilDiv(blocking.mostSteps.highest(), blocking.blockSteps), levels = 0;
  for (; blocks > 1; blocks = ceilDiv(blocks, blocksInLevel))
    ++levels;
  return levels;
}

} // namespace

TileKnobs<KnobValues> tileSpace(Extent m, Extent n) {
  return {.rows = powersOfTwoFor(m, 8),
          .vectors = powersOfTwoFor(n, 4),
          .width = widthsFor(n),
          .groupRows = powersOfTwoFor(m, 32),
          .groupColumns = powersOfTwoFor(n, 64)};
}

KnobValues splitsFor(Extent terms) {
  return powersOfTwoFor(ceilDiv(terms, widestVector), mostSplits);
}

GemmTiling::GemmTiling(Extent batch, Extent m, Extent n, const TileKnobs<int64_t> &knobs,
                       SplitK splitK)
    : batch(batch), m(m), n(n), itemRows(knobs.rows), vectors(knobs.vectors),
      width(widthFor(n, knobs.width)), groupRows(knobs.groupRows), groupColumns(knobs.groupColumns),
      slices(splitK.slices), splits(splitK.splits) {}

Extent GemmTiling::runtimeSplits() const {
  if (fewestSplits() == splits)
    return splits;
  Extent count = productOf(tiles());
  return minimum(maximum(splits * typicalOf(count) / maximum(count, 1), 1), splits);
}

Work GemmTiling::work(Workload workload, double steps, SumBlocking blocking) const {
  int64_t coveredRows = roundUp(typicalOf(m), tileRows());
  int64_t coveredColumns = roundUp(typicalOf(n), tileColumns());
  int64_t tiles = typicalOf(batch) * (coveredRows / tileRows()) * (coveredColumns / tileColumns());
  int64_t results = typicalOf(m) * typicalOf(n);
  int64_t accumulators = itemRows * itemColumns(), operands = itemRows + itemColumns();
  double finishing =
      epilogueInstructions(workload.op) + real(sliceInstructions * std::min(slices, flatSlices));
  return {.groups = splits * tiles,
          .items = items(),
          .instructions = real(accumulators) * (steps + finishing),
          .memoryStalls = 1,
          .globalBytes =
              real(tileRows() * vectors) * sectorBytes(gpuOf(workload), groupColumns * width),
          .localBytes = combiningBytes(tileRows() * tileColumns(), slices),
          .registers = accumulators + operands,
          .heldRegisters = accumulators * outerLevelsOf(blocking),
          .partialBytes = splits > 1 ? splits * typicalOf(batch) * results * floatBytes : 0,
          .unrolled = accumulators,
          .loadsPerStep = real(operands) / real(accumulators),
          .usefulShare = real(results) / real(coveredRows * coveredColumns)};
}

ItemTile::ItemTile(WorkGroup &kernel, const GemmTiling &tiling)
    : kernel_(kernel), tiling_(tiling),
      place_(kernel.item({tiling.groupRows, tiling.slices, tiling.groupColumns})),
      micro_{MultiplyAdd::of(sumTypeOf(kernel.arguments[0].element()), kernel.target),
             tiling.itemRows, tiling.vectors} {
  micro_.multiplyAdd.lanes = tiling.width;
  Shape counts = tiling.tiles();
  counts.insert(counts.begin(), tiling.runtimeSplits());
  Point task = kernel.task(counts);
  split = task[0];
  matrix = task[1];
  firstRow = task[2] * tiling.tileRows();
  firstColumn = task[3] * tiling.tileColumns();
}

Range ItemTile::shareOf(const Range &steps) const {
  if (tiling_.splits == 1)
    return steps;
  Index count = steps.end - steps.begin;
  auto startOf = [&](const Index &part) {
    Expr before = kernel_.value(part) * kernel_.value(count);
    Expr start = before.apply<mlir::arith::DivUIOp>(kernel_.value(tiling_.runtimeSplits()));
    return Index::of(kernel_.value(steps.begin) + start, steps.begin.low(), steps.end.high());
  };
  return {startOf(split), startOf(split + 1)};
}

Values ItemTile::zeros() const {
  Type vector = kernel_.vectorOf(micro_.multiplyAdd.accumulator, tiling_.width);
  return Values(micro_.rows * micro_.vectors,
                Expr::integer(kernel_.builder, kernel_.location, vector, 0));
}

Values ItemTile::step(Values accumulators, function_ref<Expr(int64_t)> a,
                      function_ref<Expr(int64_t)> b) const {
  return micro_.step(kernel_, std::move(accumulators), 0, a, b);
}

void ItemTile::store(Values accumulators, const Epilogue &epilogue) const {
  Team team{slice(), tiling_.slices, place_[0] * tiling_.groupColumns + place_[2],
            tiling_.groupRows * tiling_.groupColumns};
  Values sums = kernel_.combineAcross(team, Combiner::Sum, std::move(accumulators));
  if (tiling_.splits == 1)
    return storeTile(std::move(sums), epilogue);
  storeTile(std::move(sums),
            kernel_.storingTo(partialSums(kernel_, tiling_).fixed({split, matrix})));
}

void ItemTile::storeTile(Values results, const Epilogue &epilogue) const {
  RegisterTile tile = micro_.total(std::move(results));
  // This many rows are all inside the matrix or all outside.
  int64_t together = std::gcd(commonDivisorOf(tiling_.m), tiling_.itemRows);
  auto storeRows = [&](int64_t first, int64_t vector) {
    Values values;
    for (int64_t r = first; r < first + together; ++r)
      values.push_back(tile.at(r, vector));
    epilogue.store(values, {firstRow + row(first), firstColumn + column(vector)}, 0,
                   {1, tiling_.width, tiling_.width});
  };
  kernel_.ifInside(slice(), 1, [&] {
    for (int64_t first = 0; first < tile.rows; first += together)
      kernel_.ifInside(firstRow + row(first), tiling_.m, [&] {
        for (int64_t vector = 0; vector < tile.vectors; ++vector)
          kernel_.ifInside(firstColumn + column(vector), tiling_.n,
                           [&] { storeRows(first, vector); });
      });
  });
}

Buffer partialSums(WorkGroup &kernel, const GemmTiling &tiling) {
  return kernel.partials({tiling.runtimeSplits(), tiling.batch, tiling.m, tiling.n},
                         sumTypeOf(kernel.arguments[0].element()));
}

void forEachResultVector(WorkGroup &kernel, const GemmTiling &tiling,
                         function_ref<void(const Index &, const Point &, Lanes)> body) {
  int64_t width = tiling.width;
  kernel.forEachPoint(
      {tiling.batch, tiling.m, tiling.n / width}, tiling.items(),
      [&](const Point &place) { body(place[0], {place[1], place[2] * width}, {1, width, width}); });
}

Expr loadInVectors(const Emitter &emitter, const Buffer &buffer, const Point &first, int64_t count,
                   int64_t number) {
  int64_t width = widthFor(count), lane = number % width;
  return emitter.lane(buffer.load(moved(first, 0, number - lane), {0, width, width}), lane);
}

} // namespace tenon::gpu
