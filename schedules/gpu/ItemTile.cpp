#include "schedules/gpu/ItemTile.h"

#include "ir/SumType.h"

namespace tenon::gpu {
namespace {

/// Adding up the slices takes a load and an addition for each. Beyond `flatSlices` it takes no
/// more, since it is then done as a tree.
constexpr int64_t sliceInstructions = 2, flatSlices = 16;

} // namespace

TileKnobs<KnobValues> tileSpace(Extent m, Extent n) {
  return {.rows = powersFor(m, 8),
          .vectors = powersFor(n, 4),
          .width = widthsFor(n),
          .groupRows = powersFor(m, 32),
          .groupColumns = powersFor(n, 64)};
}

Tiling::Tiling(Extent batch, Extent m, Extent n, const TileKnobs<int64_t> &knobs, int64_t slices)
    : batch(batch), m(m), n(n), itemRows(knobs.rows), vectors(knobs.vectors),
      width(widthFor(n, knobs.width)), groupRows(knobs.groupRows), groupColumns(knobs.groupColumns),
      slices(slices) {}

Work Tiling::work(Workload workload, double steps) const {
  int64_t coveredRows = roundUp(typicalOf(m), tileRows());
  int64_t coveredColumns = roundUp(typicalOf(n), tileColumns());
  int64_t accumulators = itemRows * itemColumns(), operands = itemRows + itemColumns();
  double finishing =
      epilogueInstructions(workload.op) + real(sliceInstructions * std::min(slices, flatSlices));
  return {.groups =
              typicalOf(batch) * (coveredRows / tileRows()) * (coveredColumns / tileColumns()),
          .items = slices * groupRows * groupColumns,
          .instructions = real(accumulators) * (steps + finishing),
          .waits = 1,
          .globalBytes =
              real(tileRows() * vectors) * sectorBytes(gpuOf(workload), groupColumns * width),
          .localBytes = combiningBytes(tileRows() * tileColumns(), slices),
          .registers = accumulators + operands,
          .unrolled = accumulators,
          .loadsPerStep = real(operands) / real(accumulators),
          .usefulShare = real(typicalOf(m) * typicalOf(n)) / real(coveredRows * coveredColumns)};
}

ItemTile::ItemTile(WorkGroup &kernel, const Tiling &tiling)
    : kernel_(kernel), tiling_(tiling),
      place_(kernel.item({tiling.slices, tiling.groupRows, tiling.groupColumns})),
      micro_{MultiplyAdd::of(sumTypeOf(kernel.arguments[0].element()), kernel.target),
             tiling.itemRows, tiling.vectors} {
  micro_.multiplyAdd.lanes = tiling.width;
  Point task = kernel.task({tiling.batch, ceilDiv(tiling.m, tiling.tileRows()),
                            ceilDiv(tiling.n, tiling.tileColumns())});
  matrix = task[0];
  firstRow = task[1] * tiling.tileRows();
  firstColumn = task[2] * tiling.tileColumns();
}

Index ItemTile::item() const {
  return (place_[0] * tiling_.groupRows + place_[1]) * tiling_.groupColumns + place_[2];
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
  Team team{slice(), tiling_.slices, place_[1] * tiling_.groupColumns + place_[2],
            tiling_.groupRows * tiling_.groupColumns};
  RegisterTile tile =
      micro_.total(kernel_.combineAcross(team, Combiner::Sum, std::move(accumulators)));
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

Expr loadInVectors(const Emitter &emitter, const Buffer &buffer, const Point &first, int64_t count,
                   int64_t number) {
  int64_t width = widthFor(count), lane = number % width;
  return emitter.lane(buffer.load(moved(first, 0, number - lane), {0, width, width}), lane);
}

} // namespace tenon::gpu
