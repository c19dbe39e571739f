// The space, the default and the estimate of Strassen's algorithm. StrassenBlock.cpp generates it.
#include "schedules/cpu/gemm/Strassen.h"

#include "ir/Exactness.h"
#include "ir/weights/WellScaled.h"
#include "schedules/cpu/gemm/Matmul.h"
#include "schedules/emit/RegisterBudget.h"
#include "schedules/model/Costs.h"
#include "schedules/model/Shares.h"

namespace tenon {
namespace strassen {
namespace {

/// Of the sums that one task stages.
constexpr int64_t mostSumsBytes = 8 << 20;

/// Threads that share open rows stage the weight again, and those that share columns the sums. Each
/// needs this many of the one or of the other to repay that.
constexpr int64_t fewestRowsOfThread = 48, fewestColumnsOfThread = 1024;

/// The cycles that it takes to combine the seven products, for each vector of the result.
constexpr double combiningCycles = 4;

GemmKnobs<int64_t> plainKnobs(const Knobs<int64_t> &knobs) {
  return {.rows = knobs.rows,
          .vectors = knobs.vectors,
          .unroll = 4,
          .partials = 1,
          .rowBlocks = knobs.rowBlocks,
          .columnBlocks = knobs.columnBlocks,
          .staging = unsetKnob,
          .streams = unsetKnob,
          .prefetch = knobs.prefetch,
          .channelBlock = knobs.channelBlock};
}

Plan planOf(Workload workload, const Knobs<int64_t> &knobs) {
  return {matmulProblemOf(workload.op), workload.target, knobs};
}

/// Those that cut K into whole runs, and not into so few that adding up the sections would show.
KnobValues sectionCountsOf(const GemmProblem &problem) {
  constexpr int64_t shortestSection = 128;
  KnobValues counts = allUpTo(maximum(problem.k / shortestSection, 1));
  std::erase_if(counts, [&](int64_t count) { return problem.k % (2 * run * count) != 0; });
  return counts;
}

/// The fewest with which the difference of two quarters stays in L1.
int64_t defaultSections(Workload workload, int64_t vectors) {
  GemmProblem problem = matmulProblemOf(workload.op);
  const Target &target = workload.target;
  Extent bytes = problem.k / 2 * vectors * target.lanes * bytesOf(problem.element);
  KnobValues counts = sectionCountsOf(problem);
  auto found =
      llvm::find_if(counts, [&](int64_t count) { return bytes <= count * target.l1Bytes * 3 / 4; });
  return found == counts.end() ? counts.back() : *found;
}

int64_t openPairsInBlock(const Knobs<int64_t> &knobs) {
  return ceilDiv(plannedRows, 2 * knobs.rows * knobs.rowBlocks);
}

/// The blocks of rows and of columns for the size at hand. Each block of columns stages the sums
/// again, so there are no more than the threads need.
std::pair<Extent, Extent> blocksAtHand(Extent m, int64_t panelPairs, const Target &target,
                                       const Knobs<int64_t> &knobs) {
  Extent pairs = ceilDiv(m, 2 * knobs.rows), threads = target.threads;
  Extent blocks = ceilDiv(pairs, openPairsInBlock(knobs));
  Extent shared = m / (fewestRowsOfThread * threads) * threads;
  blocks = maximum(maximum(blocks, minimum(roundUp(blocks, threads), shared)), 1);
  Extent columns = ifEqual(blocks % threads, 0, 1, threads);
  return {blocks, minimum(columns, std::min(knobs.columnBlocks, panelPairs))};
}

class StrassenMatmul : public TypedAlgorithm<strassen::Knobs, Kernel> {
  StringRef name() const override { return "strassen"; }

  bool applies(Workload workload) const override {
    Operation *op = workload.op;
    // An engine that hoists loads would spill the first tile's accumulators.
    return isa<MatmulOp>(op) && op->hasAttr(wellScaledAttr) && !isExact(op) &&
           matmulProblemOf(op).k % (2 * run) == 0 && !workload.target.machine.hoistsLoads;
  }

  Space space(Workload workload) const override {
    GemmProblem problem = matmulProblemOf(workload.op);
    Extent vectorPairs = problem.n / (2 * workload.target.lanes);
    KnobValues rows = allUpTo(workload.target.registers / 2 - 1);
    rows.erase(rows.begin());
    return {.rows = rows,
            .vectors = allUpTo(minimum(vectorPairs, 6)),
            .rowBlocks = countsUpTo((problem.m.isOpen() ? plannedRows : problem.m) / 16),
            .columnBlocks = countsUpTo(minimum(vectorPairs, 16)),
            .prefetch = {0, 1},
            .channelBlock = {0, 16, 32, 64},
            .sections = sectionCountsOf(problem)};
  }

  void fillOptional(Workload, Knobs &knobs) const override {
    if (knobs.sections == unsetKnob)
      knobs.sections = 1;
  }

  Error check(Workload workload, const Knobs &knobs) const override {
    KnobValues counts = sectionCountsOf(matmulProblemOf(workload.op));
    if (!llvm::is_contained(counts, knobs.sections))
      return fail(Fault::IllegalSchedule, "{0} sections do not divide K; these do: {1:$[, ]}",
                  knobs.sections, llvm::make_range(counts.begin(), counts.end()));
    int64_t bytes = planOf(workload, knobs).sumsBytes();
    if (bytes > mostSumsBytes)
      return fail(Fault::IllegalSchedule, "'{0}' stages {1} bytes, and the most is {2}",
                  toSchedule(name(), knobs).str(), bytes, mostSumsBytes);
    return Error::success();
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space all = space(workload);
    bool isOpen = matmulProblemOf(workload.op).m.isOpen();
    if (isOpen)
      all.columnBlocks = {all.columnBlocks.back()};
    // Open rows are shared out at run time.
    std::vector<Cut> cuts = cutsOf(isOpen ? workload.target.withThreads(1) : workload.target,
                                   all.rowBlocks, all.columnBlocks);
    Cheapest cheapest(*this, workload);
    for (int64_t vectors : all.vectors) {
      MicroKernel micro = MicroKernel::float32(workload.op->getContext(), workload.target,
                                               all.rows.back(), vectors);
      int64_t rows = std::max(mostDefaultRows(micro, workload.target), all.rows.front());
      // Where one load of A serves several steps, the loads of a flat tile's B are all that count.
      if (rows < vectors && multipliesByLane(micro, workload.target))
        continue;
      if (isOpen || hasWideVectors(workload.target)) {
        // A tile that is cut down leaves registers idle, and a flat one suits only many rows.
        bool isCutDown = rows > tallestDefaultTile + 1 && vectors < all.vectors.back();
        if (isCutDown || (isOpen && rows < vectors))
          continue;
        rows = std::min(rows, tallestDefaultTile);
      }
      int64_t sections = defaultSections(workload, vectors);
      for (auto [rowBlocks, columnBlocks] : cuts)
        // A module for one thread may still be loaded with more.
        if (rowBlocks * columnBlocks > 1 || isOpen)
          cheapest.offer({.rows = rows,
                          .vectors = vectors,
                          .rowBlocks = rowBlocks,
                          .columnBlocks = columnBlocks,
                          .prefetch = 1,
                          .sections = sections});
    }
    return cheapest.best();
  }

  static TaskCycles workOf(Workload workload, const Plan &plan, MicroKernel micro) {
    const Target &target = workload.target;
    const MachineModel &machine = target.machine;
    const GemmPlan &plain = plan.plain;
    const GemmProblem &problem = plain.problem;

    // One of the seven products, for one pair of panels. Each block's first tile also stages B.
    double product = real(plain.rowBlocks * plan.k * micro.vectors) * machine.copyCyclesPerVector;
    for (Chunks::Group pairs : plan.rowPairs.groups) {
      micro.rows = pairs.size;
      double storing = real(micro.rows * micro.vectors);
      product += real(pairs.count) * (real(plan.k) * micro.cyclesPerStep(target) +
                                      2 * machine.loopExitCycles + storing);
    }
    // A panel that outgrows L1 comes from L2.
    int64_t panelBytes = plan.k * plain.width * bytesOf(problem.element);
    double productStalls = reloadCycles(target, real(2 * panelBytes * plan.rowPairs.count()),
                                        std::min(panelBytes, target.l2Bytes / 2));
    // A panel that has no partner is computed plainly, which takes as long as four products.
    int64_t lonePanels = (plain.panels.count() - 2 * plan.wholePairs).fixed();
    double count = real(plan.sections * (products * plan.wholePairs + 4 * lonePanels));

    int64_t allSumsBytes = plan.sumsBytes() * plain.rowBlocks.fixed();
    double summing = real(allSumsBytes * plain.columnBlocks) / machine.l2WriteBytesPerCycle;
    double finishing = real(problem.m * ceilDiv(problem.n, target.lanes)) *
                       (combiningCycles + epilogueCycles(workload));
    int64_t weightBytes = bytesOf(workload.op->getOperand(1)).fixed();
    int64_t activationBytes = (problem.aBytes + problem.resultBytes()).fixed();
    int64_t largestTask = plan.pairsInBlock * ceilDiv(plan.panelPairs, plain.columnBlocks.fixed());
    return {.compute = product * count + summing + finishing,
            .cache = productStalls * count +
                     reloadCycles(target, real(allSumsBytes * plan.wholePairs), plan.sumsBytes()) +
                     reloadCycles(target, real(weightBytes * plain.rowBlocks), uncached),
            .crossCore = exchangeCycles(target, activationBytes, plain.rowBlocks.fixed()),
            .unevenness = real(largestTask * plain.rowBlocks * plain.columnBlocks) /
                          real(plan.rowPairs.count() * plan.panelPairs)};
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const Target &target = workload.target;
    GemmProblem problem = matmulProblemOf(workload.op);
    Plan plan = Plan::planned(problem, target, knobs);
    const GemmPlan &plain = plan.plain;
    MicroKernel micro = MicroKernel::float32(workload.op->getContext(), target,
                                             plan.rowPairs.largest(), plain.width / target.lanes);
    int64_t tasks = (plain.rowBlocks * plain.columnBlocks).fixed();
    int64_t weightBytes = bytesOf(workload.op->getOperand(1)).fixed();
    int64_t coldBytes = sharedWeightBytes(target, weightBytes, plain.rowBlocks.fixed());
    return {.time = elapsedTime(target, workOf(workload, plan, micro), tasks, coldBytes) *
                    problem.typicalShare(),
            .tasks = tasks,
            .registers = micro.registers(target),
            .unrolled = micro.rows * micro.vectors * run,
            .loadsPerStep = micro.loadsPerMultiplyAdd(),
            .usefulShare = real(2 * plan.wholePairs) / real(plain.panels.count()),
            .innerBytes = plan.k * plain.width * bytesOf(plain.problem.element),
            .outerBytes = plan.sumsBytes(),
            .streamedBytes = weightBytes * plain.rowBlocks.fixed()};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    LayoutPreferences preferences = matmulPreferences(workload, planOf(workload, knobs).plain);
    preferences.input = Layout::plain(shapeOf(workload.op->getOperand(0)));
    return preferences;
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    strassen::generate(kernel, planOf({kernel.op, kernel.target}, knobs));
  }
};

} // namespace

Plan::Plan(const GemmProblem &problem, const Target &target, const Knobs<int64_t> &knobs)
    : plain(problem, target, plainKnobs(knobs)), sections(knobs.sections),
      k(problem.k.fixed() / (2 * sections)), wholePairs(problem.n.fixed() / (2 * plain.width)),
      panelPairs(ceilDiv(plain.panels.count(), 2).fixed()), rows(plain.rowTiles.largest()),
      pairsInBlock(openPairsInBlock(knobs)) {
  if (problem.m.isOpen()) {
    auto [rowBlocks, columnBlocks] = blocksAtHand(problem.m, panelPairs, target, knobs);
    int64_t fewest = fewestOpenRows;
    if (problem.n < target.threads * fewestColumnsOfThread)
      fewest = std::max(fewest, target.threads * fewestRowsOfThread);
    group = 1 + minimum(problem.m / fewest, 1);
    plain.rowBlocks = ifEqual(group, 1, plain.rowBlocks, rowBlocks);
    plain.columnBlocks = ifEqual(group, 1, plain.columnBlocks, columnBlocks);
    return;
  }
  plain.rowTiles = Chunks::among(problem.m, roundUp(plain.rowTiles.count(), 2).fixed());
  auto [larger, smaller] = plain.rowTiles.groups;
  rowPairs = {{{{ceilDiv(larger.count, 2), larger.size}, {smaller.count / 2, smaller.size}}}};
  rows = rowPairs.largest();
  plain.rowBlocks = minimum(plain.rowBlocks, rowPairs.count());
  plain.columnBlocks = minimum(plain.columnBlocks, panelPairs);
  pairsInBlock = ceilDiv(rowPairs.count(), plain.rowBlocks).fixed();
}

Plan Plan::planned(const GemmProblem &problem, const Target &target, Knobs<int64_t> knobs) {
  GemmProblem fixed = problem.planned();
  if (problem.m.isOpen()) {
    auto [rowBlocks, columnBlocks] = blocksAtHand(fixed.m, knobs.columnBlocks, target, knobs);
    knobs.rowBlocks = rowBlocks.fixed();
    knobs.columnBlocks = columnBlocks.fixed();
  }
  return {fixed, target, knobs};
}

Layout Plan::sumsLayout() const {
  Layout layout = Layout::plain({sections * products, pairsInBlock, k / run, rows, run});
  layout.dimensions[0][0].stride = offCacheSets(pairsInBlock * rows * k);
  return unwrap(
      layout.transposed({0, 1, 3, 2, 4}).reshaped({sections * products, pairsInBlock, rows, k}));
}

int64_t Plan::sumsBytes() const {
  return sections * products * pairsInBlock * rows * k * bytesOf(plain.problem.element);
}

} // namespace strassen

const CpuAlgorithm &strassenMatmul() {
  static const strassen::StrassenMatmul algorithm;
  return algorithm;
}

} // namespace tenon
