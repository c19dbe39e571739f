#include "schedules/gpu/ItemTile.h"

namespace tenon::gpu {

Tiling::Tiling(int64_t batch, Extent rows, Extent columns, const Schedule &schedule)
    : batch(batch), rows(rows), columns(columns), itemRows(schedule["rows"]),
      vectors(schedule["vectors"]), width(widthFor(columns, schedule["width"])),
      groupRows(schedule["group_rows"]), groupColumns(schedule["group_columns"]),
      slices(std::max<int64_t>(schedule["slices"], 1)) {}

std::vector<Knob> Tiling::space(Extent rows, Extent columns) {
  return {{"rows", powersFor(rows, 8)},
          {"vectors", powersFor(columns, 4)},
          {"width", widthsFor(columns)},
          {"group_rows", powersFor(rows, 32)},
          {"group_columns", powersFor(columns, 64)}};
}

Work Tiling::work(Operation *op, double steps) const {
  Extent coveredRows = roundUp(rows, tileRows()), coveredColumns = roundUp(columns, tileColumns());
  int64_t sums = itemRows * itemColumns();
  double finishing =
      epilogueOperations(op) + 2 * static_cast<double>(std::min<int64_t>(slices, 16));
  return {.groups = batch * (coveredRows / tileRows()) * (coveredColumns / tileColumns()),
          .items = slices * groupRows * groupColumns,
          .operations = static_cast<double>(sums) * (steps + finishing),
          .waits = 1,
          .globalBytes =
              static_cast<double>(tileRows() * vectors) * sectorBytes(groupColumns * width),
          .localBytes = combiningBytes(tileRows() * tileColumns(), slices),
          .registers = sums + itemRows + itemColumns(),
          .unrolled = sums,
          .loadsPerStep = static_cast<double>(itemRows + itemColumns()) / static_cast<double>(sums),
          .usefulShare = static_cast<double>(rows * columns) /
                         static_cast<double>(coveredRows * coveredColumns)};
}

ItemTile::ItemTile(WorkGroup &kernel, const Tiling &tiling)
    : kernel_(kernel), tiling_(tiling),
      place_(kernel.item({tiling.slices, tiling.groupRows, tiling.groupColumns})),
      target_(kernel.target), emitter_(kernel.builder, kernel.location, target_) {
  target_.lanes = tiling.width;
  Point task = kernel.task({tiling.batch, ceilDiv(tiling.rows, tiling.tileRows()),
                            ceilDiv(tiling.columns, tiling.tileColumns())});
  matrix = task[0];
  firstRow = task[1] * tiling.tileRows();
  firstColumn = task[2] * tiling.tileColumns();
}

Index ItemTile::item() const {
  return (place_[0] * tiling_.groupRows + place_[1]) * tiling_.groupColumns + place_[2];
}

Values ItemTile::zeros() const {
  return RegisterTile::zeros(emitter_, tiling_.itemRows, tiling_.vectors).sums;
}

Values ItemTile::accumulate(Values sums, function_ref<Expr(int64_t)> scalar,
                            function_ref<Expr(int64_t)> vector) const {
  RegisterTile tile{tiling_.itemRows, tiling_.vectors, std::move(sums)};
  tile.accumulate(emitter_, scalar, vector);
  return tile.sums;
}

void ItemTile::store(Values sums, const Epilogue &epilogue) const {
  Team team{slice(), tiling_.slices, place_[1] * tiling_.groupColumns + place_[2],
            tiling_.groupRows * tiling_.groupColumns};
  RegisterTile tile{tiling_.itemRows, tiling_.vectors,
                    kernel_.combineAcross(team, Combiner::Sum, std::move(sums))};
  // This many rows are all inside the matrix or all outside.
  int64_t together = std::gcd(tiling_.rows, tiling_.itemRows);
  auto storeRows = [&](int64_t first, int64_t vector) {
    Values values;
    for (int64_t r = first; r < first + together; ++r)
      values.push_back(tile.at(r, vector));
    epilogue.store(values, {firstRow + row(first), firstColumn + column(vector)}, 0,
                   {1, tiling_.width, tiling_.width});
  };
  kernel_.ifInside(slice(), 1, [&] {
    for (int64_t first = 0; first < tile.rows; first += together)
      kernel_.ifInside(firstRow + row(first), tiling_.rows, [&] {
        for (int64_t vector = 0; vector < tile.vectors; ++vector)
          kernel_.ifInside(firstColumn + column(vector), tiling_.columns,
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
