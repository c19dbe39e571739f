#include "schedules/cpu/gemm/Gemm.h"

#include "schedules/cpu/integer/IntegerGemm.h"
#include "schedules/cpu/integer/Residual.h"
#include "schedules/cpu/integer/RowPairs.h"
#include "schedules/emit/RegisterBudget.h"
#include "schedules/emit/Widening.h"
#include "schedules/model/Costs.h"
#include "schedules/model/Shares.h"

namespace tenon {
namespace {

/// In a wider tile of dot products, LLVM loads so much of B ahead that it spills accumulators.
constexpr int64_t widestTileOfWords = 4;

/// A K this long repays the longer of the two default unroll factors.
constexpr Extent longK = 64;

/// From this K on, the rows of a matmul's A tend to fall into the same few sets of L1.
constexpr Extent deepK = 256;

/// Reads that no prefetcher follows stall this many times as long as those that one does.
constexpr int64_t scatteredStall = 8, unprefetchedStall = 12;

/// Scattered pieces of rows fall into few of a cache's sets, and so act as this many times more.
constexpr int64_t scatteredFootprint = 4;

/// The cycles that one product spends in its register tiles and their epilogues.
double computeCycles(Workload workload, const GemmPlan &plan) {
  const Target &target = workload.target;
  MultiplyAdd multiplyAdd = plan.problem.multiplyAdd(target);
  double cycles = 0, epilogue = epilogueCycles(workload);
  for (Chunks::Group rows : plan.rowTiles.groups) {
    for (Chunks::Group columns : plan.panels.groups) {
      MicroKernel micro{multiplyAdd, rows.size, ceilDiv(columns.size, target.lanes),
                        plan.knobs.partials};
      double tile = real(plan.problem.k) * micro.cyclesPerStep(target) +
                    target.machine.loopExitCycles + real(micro.rows * micro.vectors) * epilogue;
      cycles += real(rows.count * columns.count) * tile;
    }
  }
  return cycles + (plan.problem.hasResidual() ? Residual::cyclesOf(target, plan) : 0);
}

/// Of A as the register tiles read it.
int64_t bytesOfA(const GemmProblem &problem) {
  return (problem.words.pairsRows ? problem.m * problem.k * problem.depth() : problem.aBytes)
      .fixed();
}

/// The sizes of one product's parts, in bytes.
struct Footprints {
  explicit Footprints(const GemmPlan &plan)
      : rowBlocks(plan.rowBlocks.fixed()), columnBlocks(plan.columnBlocks.fixed()),
        a(bytesOfA(plan.problem)), rowTile((a / plan.rowTiles.count()).fixed()),
        panel(plan.problem.k.fixed() * plan.problem.depth() * plan.width *
              bytesOf(plan.problem.element)),
        b((panel * plan.panels.count()).fixed()), result(plan.problem.resultBytes().fixed()),
        inner(plan.knobs.rowsOuter ? rowTile : panel),
        outer(plan.knobs.rowsOuter ? b / columnBlocks : a / rowBlocks) {}

  int64_t rowBlocks, columnBlocks;
  int64_t a, rowTile, panel, b, result;
  int64_t inner; ///< what stays the same while the inner of a task's two loops runs
  int64_t outer; ///< what that loop goes through
};

/// The cycles that one product stalls on L2 and L3.
double cacheCycles(const Target &target, const GemmPlan &plan, const Footprints &bytes) {
  int64_t rowTiles = plan.rowTiles.count().fixed(), panels = plan.panels.count().fixed();
  auto reload = [&](int64_t size, int64_t times, int64_t footprint) {
    return reloadCycles(target, real(size) * real(times), footprint);
  };

  // Each task first brings in its share of both operands.
  double cycles =
      reload(bytes.a, bytes.columnBlocks, uncached) + reload(bytes.b, bytes.rowBlocks, uncached);
  // A panel that outgrows L1 comes from L2 at a good part of all that L2 can give.
  cycles += reload(bytes.b, rowTiles, std::min(bytes.panel, target.l2Bytes / 2));

  int64_t oneTile = bytes.rowTile + bytes.panel, oneRound = bytes.inner + bytes.outer;
  if (plan.knobs.rowsOuter) {
    cycles += reload(bytes.a, panels, oneTile) + reload(bytes.b, rowTiles, oneRound);
    // The first row tile waits for all of the block's panels.
    if (rowTiles > 1)
      cycles += reload(bytes.b, unprefetchedStall * bytes.rowBlocks, uncached);
  } else {
    cycles += reload(bytes.a, panels, oneRound) + reload(bytes.b, rowTiles, oneTile);
    // Going down a panel writes a piece of each row of the result.
    if (panels > 1)
      cycles += reload(bytes.result, scatteredStall,
                       bytes.result / bytes.rowBlocks / bytes.columnBlocks * scatteredFootprint);
  }
  return cycles;
}

/// The plan's register tile, which is the best for one thread. Where that makes few panels for many
/// `tasks`, narrower tiles follow, since threads that share a panel each read all of it.
SmallVector<GemmKnobs<int64_t>> tilesToShare(const GemmPlan &plan, const Target &target,
                                             int64_t tasks) {
  SmallVector<GemmKnobs<int64_t>> tiles{plan.knobs};
  if (!hasManyThreads(target) || plan.panels.count() >= tasks || plan.knobs.partials > 1)
    return tiles;
  int64_t tallest = std::min(plan.problem.m.fixed(), tallestDefaultTile);
  for (int64_t vectors : {4, 2}) {
    GemmKnobs<int64_t> narrower = plan.knobs;
    narrower.vectors = vectors;
    narrower.rows = mostDefaultRows({plan.problem.multiplyAdd(target), tallest, vectors}, target);
    if (vectors < plan.knobs.vectors)
      tiles.push_back(narrower);
  }
  return tiles;
}

std::optional<Narrowing> packedAs(Workload workload) {
  if (!packableWeight(workload.op))
    return std::nullopt;
  return narrowingFor(workload.op, workload.target);
}

} // namespace

bool GemmAlgorithm::suitsDot(Workload workload) const {
  if (!isForBytes())
    return true;
  return canUse(workload, dot) &&
         (!formatOf(dot).isBounded || Residual::isAffordable(problemOf(workload.op)));
}

auto GemmAlgorithm::space(Workload workload) const -> Space {
  GemmProblem problem = problemOf(workload.op);
  Extent vectors = ceilDiv(problem.n, workload.target.lanes);
  return {.rows = allUpTo(problem.m, workload.target.registers / 2 - 1),
          .vectors = allUpTo(vectors, 8),
          .unroll = {1, 2, 4, 8, 16},
          .partials = {1, 2, 4},
          .rowBlocks = countsUpTo(problem.m),
          .columnBlocks = countsUpTo(vectors),
          .rowsOuter = {0, 1},
          .staging = {0, 1},
          .streams = {1, 2, 4, mostStreams},
          .prefetch = {0, 1},
          .prefetchResult = {0, 1},
          .channelBlock = {0, 16, 32, 64}};
}

auto GemmAlgorithm::defaultKnobs(Workload workload) const -> Knobs {
  Knobs knobs = chooseBlocks(workload, chooseRegisterTile(workload));
  // With the rows outermost, each row tile reads all of B again. That beats staging only if B need
  // not be widened, and stays in L2 even with the gaps between its panels' rows.
  GemmPlan plan = GemmPlan::planned(problemOf(workload.op), workload.target, knobs);
  bool isCheapToReread = !packableWeight(workload.op) && !isForBytes() &&
                         Footprints(plan).b <= workload.target.l2Bytes / 2;
  if (!knobs.rowsOuter || !isCheapToReread)
    knobs.staging = unsetKnob;
  knobs.streams = unsetKnob;
  fillOptional(workload, knobs);
  return knobs;
}

auto GemmAlgorithm::chooseRegisterTile(Workload workload) const -> Knobs {
  const Target &target = workload.target;
  GemmProblem problem = problemOf(workload.op).planned();
  Knobs knobs{.unroll = problem.k >= longK ? 8 : 4,
              .rowBlocks = 1,
              .columnBlocks = 1,
              .streams = 1,
              .prefetch = 1,
              .prefetchResult = problem.resultBytes() > target.l2Bytes / 4};

  Space all = space(workload);
  bool isOpen = problemOf(workload.op).m.isOpen();
  bool hasFarRows = isa<MatmulOp>(workload.op) && problem.k >= deepK && hasWideVectors(target);
  if (isOpen || hasFarRows || isForBytes())
    all.rows = allUpTo(problem.m, std::min(tallestDefaultTile, all.rows.back()));
  if (isForBytes() && problem.m > tallestDefaultTile)
    all.vectors = allUpTo(std::min(widestTileOfWords, all.vectors.back()));
  // Without VNNI, the broadcasts for a single vector get in the way of the multiplications.
  bool isBounded = isForBytes() && formatOf(dot).isBounded;
  if (isBounded && all.vectors.size() > 1)
    all.vectors.erase(all.vectors.begin());
  Target alone = workload.target.withThreads(1);
  Cheapest cheapest(*this, {workload.op, alone});
  for (int64_t rows : all.rows) {
    for (int64_t vectors : all.vectors) {
      MicroKernel micro{problem.multiplyAdd(target), rows, vectors};
      if (rows > mostDefaultRows(micro, target))
        continue;
      knobs.rows = rows;
      knobs.vectors = vectors;
      knobs.partials = micro.usefulPartials(target);
      cheapest.offer(knobs);
    }
  }
  knobs = cheapest.best();
  if (knobs.partials > 1)
    knobs.unroll = all.unroll.back();
  // The code for every height adds up, and with wide vectors a short round is long enough.
  else if (isOpen && hasWideVectors(target))
    knobs.unroll = 4;
  // Over a longer round, LLVM regroups separate integer additions until it runs out of registers.
  int64_t temporaries = problem.multiplyAdd(target).temporaries;
  bool addsSeparately = isForBytes() && temporaries > 0 && dot != Dot::Mmla;
  if (addsSeparately && knobs.partials == 1)
    knobs.unroll = temporaries > 1 && !isBounded ? 1 : 2;
  return knobs;
}

auto GemmAlgorithm::chooseBlocks(Workload workload, Knobs knobs) const -> Knobs {
  GemmProblem problem = problemOf(workload.op);
  if (problem.m.isOpen())
    return chooseOpenBlocks(workload, knobs);
  GemmPlan plan = GemmPlan::planned(problem, workload.target, knobs);
  int64_t batch = plan.problem.batch.fixed();
  Target alone = workload.target.withThreads(1);
  double cycles = estimate({workload.op, alone}, knobs).time.cycles() / problem.typicalShare();
  // From step to step of a loop, each thread keeps its part of the weight, so less work repays it.
  if (problem.isRepeated && workload.target.threads > 1 && packableWeight(workload.op))
    cycles *= 2;
  // Open columns may be planned with more panels than the knob has blocks.
  Extent mostColumnBlocks = space(workload).columnBlocks.back();
  auto columnBlocksOf = [&](const GemmPlan &it) {
    return minimum(it.panels.count(), mostColumnBlocks);
  };
  int64_t wantedTasks = std::min(tasksFor(workload.target, cycles),
                                 (batch * plan.rowTiles.count() * columnBlocksOf(plan)).fixed());
  // Spare tasks are not free where each stages a B that is not packed, or A for a residual.
  if (!packableWeight(workload.op) || problem.hasResidual())
    wantedTasks = std::min(wantedTasks, std::max<int64_t>(workload.target.threads, 2));

  Cheapest cheapest(*this, workload);
  for (Knobs tile : tilesToShare(plan, workload.target, wantedTasks)) {
    GemmPlan tiled = GemmPlan::planned(problem, workload.target, tile);
    for (Cut cut : cutsOf(workload.target, countsUpTo(tiled.rowTiles.count()),
                          countsUpTo(columnBlocksOf(tiled)), batch)) {
      int64_t tasks = batch * cut.rowBlocks * cut.columnBlocks;
      bool isCutInVain = wantedTasks == 1 && tasks > batch;
      if (tasks < fewestTasks(workload.target, wantedTasks) || isCutInVain)
        continue;
      tile.rowBlocks = cut.rowBlocks;
      tile.columnBlocks = cut.columnBlocks;
      for (int64_t rowsOuter : {0, 1}) {
        tile.rowsOuter = rowsOuter;
        cheapest.offer(tile);
      }
    }
  }
  return cheapest.best();
}

/// Threads are seen to at run time, so this chooses only for the caches.
auto GemmAlgorithm::chooseOpenBlocks(Workload workload, Knobs knobs) const -> Knobs {
  knobs.columnBlocks = space(workload).columnBlocks.back();
  Target alone = workload.target.withThreads(1);
  Cheapest cheapest(*this, {workload.op, alone});
  for (int64_t rowBlocks : countsUpTo(plannedRows / knobs.rows / rowTilesThatRepayStaging)) {
    knobs.rowBlocks = rowBlocks;
    for (int64_t rowsOuter : {0, 1}) {
      knobs.rowsOuter = rowsOuter;
      cheapest.offer(knobs);
    }
  }
  return cheapest.best();
}

void GemmAlgorithm::fillOptional(Workload workload, Knobs &knobs) const {
  if (knobs.staging != unsetKnob && knobs.streams != unsetKnob)
    return;
  GemmPlan plan(problemOf(workload.op), workload.target, knobs);
  // An image is seldom just a few pixels.
  if (isa<ConvOp>(workload.op) && plan.problem.m.isOpen() && knobs.streams == unsetKnob)
    plan.knobs.streams = 1;
  plan.fillOptionalKnobs(workload.target, packedAs(workload));
  knobs = plan.knobs;
}

Error GemmAlgorithm::check(Workload workload, const Knobs &knobs) const {
  if (knobs.rowsOuter && isForBytes() && problemOf(workload.op).hasResidual())
    return fail(Fault::IllegalSchedule,
                "a weight with a residual needs rows_outer=0, since that is summed by panel");
  if (knobs.staging && knobs.rowsOuter)
    return fail(Fault::IllegalSchedule,
                "staging=1 needs rows_outer=0, since one panel is staged at a time");
  return Error::success();
}

Estimate GemmAlgorithm::estimate(Workload workload, const Knobs &knobs) const {
  const Target &target = workload.target;
  GemmProblem problem = problemOf(workload.op);
  GemmPlan plan = GemmPlan::planned(problem, target, knobs);
  Footprints bytes(plan);
  int64_t batch = plan.problem.batch.fixed(), rowBlocks = bytes.rowBlocks;
  int64_t rowTiles = plan.rowTiles.count().fixed(), panels = plan.panels.count().fixed();
  int64_t tasks = batch * rowBlocks * bytes.columnBlocks;

  double copying = copyingCycles(workload, plan) * real(plan.columnBlocks);
  if (problem.words.pairsRows)
    copying += pairingCycles(target, plan) * real(plan.columnBlocks);
  if (!packableWeight(workload.op)) {
    Extent vectorsOfB = plan.problem.k * ceilDiv(plan.problem.n, target.lanes);
    copying += real(vectorsOfB * (rowBlocks - 1)) * target.machine.copyCyclesPerVector;
  }
  int64_t exchanged = plan.problem.aBytes.fixed() + bytes.result;
  TaskCycles work{.compute = real(batch) * (computeCycles(workload, plan) + copying),
                  .cache = real(batch) * cacheCycles(target, plan, bytes),
                  .crossCore = real(batch) * exchangeCycles(target, exchanged, batch * rowBlocks),
                  .unevenness =
                      real(roundUp(rowTiles, rowBlocks) * roundUp(panels, bytes.columnBlocks)) /
                      real(rowTiles * panels)};

  // Threads that share rows rather than columns each read all the weights.
  int64_t weightBytes =
      packableWeight(workload.op) ? bytesOf(workload.op->getOperand(1)).fixed() : 0;
  double coldShare = target.machine.memoryBytesPerCycle / problem.weightBytesPerCycle(target);
  auto coldBytes =
      static_cast<int64_t>(real(sharedWeightBytes(target, weightBytes, rowBlocks)) * coldShare);

  MicroKernel micro{plan.problem.multiplyAdd(target), plan.rowTiles.largest(),
                    plan.width / target.lanes, knobs.partials};
  return {.time = elapsedTime(target, work, tasks, coldBytes) * problem.typicalShare(),
          .tasks = tasks,
          .registers = micro.registers(target),
          .unrolled = micro.rows * micro.vectors * knobs.unroll,
          .loadsPerStep = micro.loadsPerMultiplyAdd(),
          .usefulShare = real(plan.problem.n) / real(roundUp(plan.problem.n, target.lanes)),
          .innerBytes = bytes.inner,
          .outerBytes = bytes.outer,
          .streamedBytes = batch * bytes.b * rowBlocks};
}

std::optional<Packing> panelPackingOf(Workload workload, const GemmPlan &plan, int64_t groups) {
  std::optional<Narrowing> narrowing = packedAs(workload);
  if (!narrowing)
    return std::nullopt;
  if (const GemmWords &words = plan.problem.words; plan.problem.isInWords())
    return DotPacking{words.dot, plan.width, workload.target.lanes, groups, words.run.fixed()};
  return PanelPacking{plan.width, groups, *narrowing};
}

} // namespace tenon
