//   for panel of this block:        (or the rows outermost)
//     stage the panel, if it is neither packed nor ready to be streamed
//     for row tile of this block:
//       multiply, while fetching a share of the next panel; the first stages a narrow one
//       epilogue
#include "schedules/cpu/gemm/Gemm.h"

#include "schedules/model/Costs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

/// From this many row tiles on, a panel is worth copying into the form that the hot loop likes.
constexpr int64_t stagingTiles = 4;

/// In bytes. Prefetchers need this long to get up to speed.
constexpr int64_t shortestStream = 16 << 10;
constexpr int64_t mostStreams = 8;

} // namespace

GemmPlan::GemmPlan(const GemmShape &shape, const Target &target, const Schedule &schedule)
    : shape(shape), schedule(schedule),
      width(std::min(schedule["vectors"] * target.lanes, roundUp(shape.columns, target.lanes))),
      rowTiles(Chunks::even(shape.rows, schedule["rows"])),
      panels(Chunks::fixed(shape.columns, width)),
      rowBlocks(std::min(schedule["row_blocks"], rowTiles.count())),
      columnBlocks(std::min(schedule["column_blocks"], panels.count())) {}

std::vector<Knob> GemmAlgorithm::knobs(Workload workload) const {
  GemmShape shape = gemmOf(workload.op);
  const Target &target = workload.target;
  int64_t vectors = ceilDiv(shape.columns, target.lanes);
  return {{"rows", allUpTo(std::min(shape.rows, target.registers / 2 - 1))},
          {"vectors", allUpTo(std::min<int64_t>(vectors, 8))},
          {"unroll", {1, 2, 4, 8, 16}},
          {"partials", {1, 2, 4}},
          {"row_blocks", countsUpTo(shape.rows)},
          {"column_blocks", countsUpTo(vectors)},
          {"rows_outer", {0, 1}},
          {"prefetch", {0, 1}},
          {"prefetch_result", {0, 1}},
          {"channel_block", {0, 16, 32, 64}}};
}

Schedule GemmAlgorithm::defaultSchedule(Workload workload) const {
  const Target &target = workload.target;
  GemmShape shape = gemmOf(workload.op);
  std::vector<Knob> knobs = this->knobs(workload);
  Schedule schedule{name().str(),
                    {{"unroll", shape.depth >= 64 ? 8 : 4},
                     {"row_blocks", 1},
                     {"column_blocks", 1},
                     {"rows_outer", 0},
                     {"prefetch", 1},
                     {"prefetch_result", shape.rows * shape.columns * 4 > target.l2Bytes / 4},
                     {"channel_block", 0}}};

  // First the register tile, as if on one thread.
  Target alone = target;
  alone.threads = 1;
  Cheapest tiles(*this, {workload.op, alone});
  for (int64_t rows : knobs[0].values) {
    for (int64_t vectors : knobs[1].values) {
      schedule.values["rows"] = rows;
      schedule.values["vectors"] = vectors;
      schedule.values["partials"] = partialsFor(target, rows, vectors);
      tiles.offer(schedule);
    }
  }
  schedule = tiles.best();
  if (schedule["partials"] > 1)
    schedule.values["unroll"] = 16;

  // Then the blocks, of which there must be enough for the threads.
  int64_t wanted = tasksFor(target, estimate({workload.op, alone}, schedule).time.cycles());
  GemmPlan plan(shape, target, schedule);
  wanted = std::min(wanted, shape.batch * plan.rowTiles.count() * plan.panels.count());
  Cheapest enough(*this, workload);
  for (int64_t rowBlocks : countsUpTo(plan.rowTiles.count())) {
    for (int64_t columnBlocks : countsUpTo(plan.panels.count())) {
      schedule.values["row_blocks"] = rowBlocks;
      schedule.values["column_blocks"] = columnBlocks;
      int64_t count = shape.batch * rowBlocks * columnBlocks;
      for (int64_t rowsOuter : {0, 1}) {
        schedule.values["rows_outer"] = rowsOuter;
        if (count >= wanted && (wanted > 1 || count == shape.batch))
          enough.offer(schedule);
      }
    }
  }
  return enough.best();
}

Estimate GemmAlgorithm::estimate(Workload workload, const Schedule &schedule) const {
  const Target &target = workload.target;
  GemmPlan plan(gemmOf(workload.op), target, schedule);
  const GemmShape &shape = plan.shape;
  auto depth = static_cast<double>(shape.depth);
  int64_t partials = schedule["partials"];

  double cycles = 0, finishing = epilogueCycles(workload);
  for (Chunks::Group rows : plan.rowTiles.groups) {
    for (Chunks::Group columns : plan.panels.groups) {
      int64_t vectors = ceilDiv(columns.size, target.lanes);
      cycles += static_cast<double>(rows.count * columns.count) *
                (depth * cyclesPerStep(target, rows.size, vectors, partials) + tileOverhead +
                 static_cast<double>(rows.size * vectors) * finishing);
    }
  }

  // The operand of the outer loop is read once for each block, and the other for each round.
  int64_t rowTiles = plan.rowTiles.count(), panels = plan.panels.count();
  int64_t panelBytes = shape.depth * plan.width * 4, rightBytes = panelBytes * panels;
  int64_t resultBytes = shape.rows * shape.columns * 4;
  bool rowsOuter = schedule["rows_outer"];
  int64_t inner = rowsOuter ? shape.leftBytes / rowTiles : panelBytes;
  int64_t outer = rowsOuter ? rightBytes / plan.columnBlocks : shape.leftBytes / plan.rowBlocks;
  auto reload = [&](int64_t bytes, int64_t times, int64_t footprint) {
    return reloadCycles(target, static_cast<double>(bytes) * static_cast<double>(times), footprint);
  };
  cycles +=
      reload(shape.leftBytes, panels, rowsOuter ? inner + panelBytes : outer + inner) +
      reload(rightBytes, rowTiles, rowsOuter ? outer + inner : inner + shape.leftBytes / rowTiles) +
      reload(shape.leftBytes, plan.columnBlocks, INT64_MAX) +
      reload(rightBytes, plan.rowBlocks, INT64_MAX) +
      stagingCycles(workload, plan) * static_cast<double>(plan.columnBlocks);
  // A panel that outgrows L1 comes from L2 at a good part of all that L2 can give.
  cycles += reload(rightBytes, rowTiles, std::min(panelBytes, target.l2Bytes / 2));
  // Going down a panel writes a piece of each row, which no prefetcher follows.
  if (!rowsOuter && panels > 1)
    cycles += reload(resultBytes, 8, resultBytes / plan.rowBlocks / plan.columnBlocks * 4);
  // Rows outermost wait for all of a block's weights in its first round.
  if (rowsOuter && rowTiles > 1)
    cycles += reload(rightBytes, 12 * plan.rowBlocks, INT64_MAX);

  cycles += exchangeCycles(target, shape.leftBytes + resultBytes, shape.batch * plan.rowBlocks);

  // The largest block sets the pace.
  cycles *=
      static_cast<double>(roundUp(rowTiles, plan.rowBlocks) * roundUp(panels, plan.columnBlocks) +
                          3 * rowTiles * panels) /
      static_cast<double>(4 * rowTiles * panels);

  int64_t rows = plan.rowTiles.largest(), vectors = plan.width / target.lanes;
  int64_t tiles = shape.batch * plan.rowBlocks * plan.columnBlocks;
  int64_t coldBytes = constantWeight(workload.op) ? bytesOf(workload.op->getOperand(1)) : 0;
  // Threads that share rows rather than columns each read all the weights.
  coldBytes *= std::min(target.threads, plan.rowBlocks);
  return {.time = elapsedTime(target, {.compute = cycles * static_cast<double>(shape.batch)}, tiles,
                              coldBytes),
          .tasks = tiles,
          .registers = registersFor(target, rows, vectors, partials),
          .unrolled = rows * vectors * schedule["unroll"],
          .loadsPerStep = static_cast<double>(rows + vectors) / static_cast<double>(rows * vectors),
          .usefulShare = static_cast<double>(shape.columns) /
                         static_cast<double>(roundUp(shape.columns, target.lanes)),
          .innerBytes = inner,
          .outerBytes = outer,
          .streamedBytes = shape.batch * rightBytes * plan.rowBlocks};
}

std::optional<Packing> GemmAlgorithm::packingOf(Workload workload, const Schedule &schedule,
                                                int64_t groups) const {
  if (!constantWeight(workload.op))
    return std::nullopt;
  return PanelPacking{GemmPlan(gemmOf(workload.op), workload.target, schedule).width, groups,
                      narrowingFor(workload.op, workload.target)};
}

Narrowing narrowingFor(Operation *kernel, const Target &target) {
  Narrowing narrowing = narrowingOf(kernel->getOperand(1));
  return narrowing.storage == Storage::Float16 && !target.convertsHalves ? Narrowing{} : narrowing;
}

Expr widen(Expr stored, Narrowing narrowing) {
  using namespace mlir::arith;
  OpBuilder &builder = stored.builder();
  Type f32 = builder.getF32Type(), i32 = builder.getI32Type();
  switch (narrowing.storage) {
  case Storage::Float32:
    return stored;
  case Storage::Float16:
    return stored.to<BitcastOp>(builder.getF16Type()).to<ExtFOp>(f32);
  case Storage::BFloat16:
    return (stored.to<ExtUIOp>(i32) << 16).to<BitcastOp>(f32);
  case Storage::Int8:
    return (stored.to<ExtSIOp>(i32) + narrowing.bias).to<SIToFPOp>(f32);
  }
  llvm_unreachable("every storage is handled");
}

void GemmAlgorithm::emitBlock(Kernel &kernel, const GemmPlan &plan, const Buffer &left,
                              const Buffer &right, const Index &product, const Epilogue &epilogue,
                              const Range &rowTiles, const Range &panels) {
  Extent depth = plan.shape.depth, width = plan.width;
  int64_t lanes = kernel.target.lanes,
          tilesInBlock = ceilDiv(plan.rowTiles.count(), plan.rowBlocks);
  std::optional<Packing> packing = choiceOf(kernel.op).preferences.packing;
  Narrowing narrowing = packing ? std::get<PanelPacking>(*packing).narrowing : Narrowing{};
  bool isReady = packing ? narrowing.storage == Storage::Float32 : plan.shape.columns == width;
  bool stages = (!isReady && tilesInBlock >= stagingTiles) ||
                (!packing && right.layout().runAlong(1) == 1 && plan.shape.columns > 1);
  bool rowsOuter = plan.schedule["rows_outer"] && !stages;
  std::optional<Buffer> staged =
      stages ? std::optional(kernel.scratch({depth, width})) : std::nullopt;

  auto packedPanel = [&](const Index &number) {
    // One more than there is, for the prefetch.
    return right.viewed(Layout::plain({plan.shape.batch * plan.panels.count() + 1, depth, width}))
        .fixed(0, product * plan.panels.count() + number);
  };
  auto storedPanel = [&](const Chunk &panel) {
    return packing ? packedPanel(panel.number) : right.from(1, panel.start);
  };
  auto columnsOf = [&](const Chunk &panel) {
    return packing ? roundUp(panel.size, lanes) : panel.size;
  };

  auto emitTile = [&](const Chunk &rows, const Chunk &panel, const Buffer &operand,
                      TileOptions::Prepare prepare) {
    // The row tiles between them fetch the next panel, which after the last is the next layer's.
    auto prefetch = [&](const Index &k, int64_t steps) {
      prefetchShare(packedPanel(panel.number + 1), rows.number - rowTiles.begin, tilesInBlock, k,
                    steps);
    };
    if (plan.schedule["prefetch_result"])
      epilogue.prefetch(rows, panel);
    TileOptions options{stages && prepare ? stagingUnroll : plan.schedule["unroll"],
                        plan.schedule["partials"], prepare};
    if (packing && plan.schedule["prefetch"] && !rowsOuter && tilesInBlock > 1)
      options.prefetch = prefetch;
    if (packing && tilesInBlock == 1)
      options.streams = std::clamp<int64_t>(
          llvm::bit_floor<uint64_t>(depth * width * bytesOf(right.element()) / shortestStream), 1,
          mostStreams);
    epilogue.store(multiply(kernel, left, rows, operand, columnsOf(panel), options), rows.start,
                   panel.start, panel.size);
  };
  auto emitFromStored = [&](const Chunk &rows, const Chunk &panel) {
    emitTile(rows, panel, storedPanel(panel), [&](Expr stored, const Point &point, Lanes some) {
      Expr value = widen(stored, narrowing);
      if (stages)
        staged->store(value, point, some);
      return value;
    });
  };

  if (rowsOuter)
    return kernel.loop(plan.rowTiles, rowTiles, [&](const Chunk &rows) {
      kernel.loop(plan.panels, panels, [&](const Chunk &panel) { emitFromStored(rows, panel); });
    });
  kernel.loop(plan.panels, panels, [&](const Chunk &panel) {
    Index firstStaged = !stages ? rowTiles.end : rowTiles.begin + packing.has_value();
    if (stages && !packing)
      copyMatrix(kernel, storedPanel(panel), *staged, depth, panel.size);
    else
      kernel.loop(plan.rowTiles, {rowTiles.begin, firstStaged},
                  [&](const Chunk &rows) { emitFromStored(rows, panel); });
    if (stages)
      kernel.loop(plan.rowTiles, {firstStaged, rowTiles.end},
                  [&](const Chunk &rows) { emitTile(rows, panel, *staged, nullptr); });
  });
}

} // namespace tenon
