// The one algorithm for attention. It has a loop nest for many queries (Panels.h), which its knobs
// are for, and another for few (Decoding.h). Where the queries are open, a run picks between them.
#include "ir/builders/Attention.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/attention/Decoding.h"
#include "schedules/cpu/attention/Panels.h"
#include "schedules/emit/RegisterBudget.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Bytes.h"
#include "schedules/model/Costs.h"
#include "schedules/model/PlannedSizes.h"
#include "schedules/model/Shares.h"

namespace tenon {
namespace {

template <typename T>
struct AttentionKnobs {
  T rows;        ///< keys, or features of the values, in a register tile
  T vectors;     ///< of queries in a register tile, and so in a panel
  T unroll;      ///< of both products' loops over K
  T queryBlocks; ///< tasks for each head, which each stage its keys and values; if open, the most

  void forEach(auto &&knob) {
    knob("rows", rows);
    knob("vectors", vectors);
    knob("unroll", unroll);
    knob("query_blocks", queryBlocks);
  }
};

/// With wider panels, the scores soon outgrow L1.
constexpr int64_t mostVectors = 4;

/// Open keys are padded to whole tiles, so theirs is no taller by default.
constexpr int64_t tallestOpenTile = 8;

// Costs, fitted to measurements.
constexpr double stagedBytesPerCycle = 16;
constexpr double softmaxCycles = 8; ///< for each vector of scores

/// Whether the kernel has the loop nest for few queries. With as many open keys as queries, as in
/// an encoder, few are rare and cheap.
bool mayDecode(const AttentionShape &shape) {
  return shape.queries.lowest() < manyQueries &&
         (shape.queries.isFixed() || shape.queries != shape.keys) &&
         isFixed({shape.keyFeatures, shape.valueFeatures}) && shape.keyFeatures != 0;
}

bool alwaysDecodes(const AttentionShape &shape) {
  return mayDecode(shape) && shape.queries.highest() < manyQueries;
}

AttentionShape planned(AttentionShape shape) {
  shape.batch = {plannedBatch(productOf(shape.batch))};
  shape.keyHeads = plannedBatch(shape.keyHeads);
  for (Extent *extent : {&shape.queries, &shape.keys, &shape.keyFeatures, &shape.valueFeatures})
    *extent = plannedSize(*extent);
  return shape;
}

double multiplyAddsOf(const AttentionShape &shape) {
  double scores = real(shape.allHeads()) * real(shape.queries) * real(shape.keys);
  return std::max(scores * real(shape.keyFeatures + shape.valueFeatures), 1.0);
}

/// Into how many tasks decoding cuts the key heads of one entry of the batch, to have `tasks`.
Extent headBlocksOf(const AttentionShape &shape, Extent tasks) {
  return maximum(minimum(shape.keyHeads, ceilDiv(tasks, maximum(productOf(shape.batch), 1))), 1);
}

struct Plan : AttentionShape {
  Plan(const AttentionShape &shape, const Target &target, const AttentionKnobs<int64_t> &knobs)
      : AttentionShape(shape), width(knobs.vectors * target.lanes),
        panels(Chunks::fixed(queries, width)),
        queryBlocks(maximum(minimum(knobs.queryBlocks, panels.count()), 1)) {}

  /// For open queries: cuts them only as far as the heads do not already make `tasks`.
  void cutInto(Extent tasks) {
    queryBlocks = maximum(minimum(queryBlocks, ceilDiv(tasks, maximum(allHeads(), 1))), 1);
  }

  int64_t width; ///< queries in a panel
  Chunks panels;
  Extent queryBlocks;
};

class FusedAttention : public TypedAlgorithm<AttentionKnobs, Kernel> {
  StringRef name() const override { return "attention"; }

  bool applies(Workload workload) const override {
    return isa<AttentionOp>(workload.op) && elementOf(workload.op->getOperand(0)).isF32();
  }

  Space space(Workload workload) const override {
    AttentionShape shape = AttentionShape::of(workload.op);
    if (isPartial(workload.op) || (shape.queries.isFixed() && alwaysDecodes(shape)))
      return {.rows = {1}, .vectors = {1}, .unroll = {4}, .queryBlocks = {1}};
    Extent vectors = ceilDiv(shape.queries, workload.target.lanes);
    return {.rows = allUpTo(workload.target.registers / 2 - 1),
            .vectors = allUpTo(vectors, mostVectors),
            .unroll = {2, 4, 8},
            .queryBlocks = countsUpTo(vectors)};
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space space = this->space(workload);
    if (AttentionShape::of(workload.op).queries.isOpen() && !isPartial(workload.op)) {
      // What is left after the whole panels is slower, so they are narrow.
      space.vectors = {1, 2};
      space.rows = allUpTo(std::min(space.rows.back(), tallestOpenTile));
      space.queryBlocks = {space.queryBlocks.back()};
    }
    Cheapest cheapest(*this, workload);
    for (int64_t rows : space.rows) {
      for (int64_t vectors : space.vectors) {
        auto micro =
            MicroKernel::float32(workload.op->getContext(), workload.target, rows, vectors);
        if (rows > mostDefaultRows(micro, workload.target))
          continue;
        for (int64_t blocks : space.queryBlocks)
          cheapest.offer({.rows = rows, .vectors = vectors, .unroll = 4, .queryBlocks = blocks});
      }
    }
    return cheapest.best();
  }

  /// For [m, k] by a panel that is `vectors` wide.
  static double gemmCycles(Workload workload, const Knobs &knobs, Extent m, Extent k,
                           int64_t vectors) {
    const Target &target = workload.target;
    double cycles = 0;
    for (Chunks::Group rows : Chunks::even(m, knobs.rows).groups) {
      auto micro = MicroKernel::float32(workload.op->getContext(), target, rows.size, vectors);
      // The panel's loads count twice, which favours narrow panels, whose scores stay in L1.
      double step = micro.cyclesPerStep(target, real(vectors));
      cycles += real(rows.count) * (target.machine.loopExitCycles + real(k) * step);
    }
    return cycles;
  }

  static Estimate estimateDecoding(const Target &target, const AttentionShape &shape) {
    Extent rows = productOf(shape.batch) * shape.keyHeads * shape.keys;
    int64_t bytes = (rows * (shape.keyFeatures + shape.valueFeatures)).typical() * floatBytes;
    double cycles = multiplyAddsOf(shape) / real(target.lanes) / target.machine.fmasPerCycle +
                    real(rows * shape.group * shape.queries) / real(target.lanes) * softmaxCycles;
    int64_t tasks = (productOf(shape.batch) * headBlocksOf(shape, target.threads)).typical();
    return {.time = elapsedTime(target, {.compute = cycles}, std::max<int64_t>(tasks, 1), bytes),
            .tasks = tasks,
            .registers = decodingRegisters(shape),
            .streamedBytes = bytes};
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const Target &target = workload.target;
    AttentionShape shape = AttentionShape::of(workload.op);
    if (alwaysDecodes(shape))
      return estimateDecoding(target, shape);
    Plan plan(planned(shape), target, knobs);
    if (shape.queries.isOpen())
      plan.cutInto(target.threads);
    int64_t rowBytes = (plan.keyFeatures + plan.valueFeatures).fixed() * floatBytes;
    double scoringCycles = real(operationsIn(cast<AttentionOp>(workload.op).getScore())) /
                           target.machine.simpleOpsPerCycle;

    double computing = 0;
    for (Chunks::Group panel : plan.panels.groups) {
      int64_t vectors = ceilDiv(panel.size, target.lanes);
      computing +=
          real(panel.count) * (gemmCycles(workload, knobs, plan.keys, plan.keyFeatures, vectors) +
                               gemmCycles(workload, knobs, plan.valueFeatures, plan.keys, vectors) +
                               real(plan.keys * vectors) * (softmaxCycles + scoringCycles));
    }
    double staging = real(plan.queryBlocks * plan.keys * rowBytes) / stagedBytesPerCycle;
    double exchanging =
        exchangeCycles(target, plan.queries.fixed() * rowBytes, plan.queryBlocks.fixed());
    double heads = real(plan.allHeads());
    TaskCycles work{.compute = heads * computing,
                    .cache = heads * staging,
                    .crossCore = heads * exchanging,
                    .unevenness = unevennessOf(target, plan.panels.count(), plan.queryBlocks)};

    auto micro = MicroKernel::float32(workload.op->getContext(), target, knobs.rows, knobs.vectors);
    int64_t tasks = (plan.allHeads() * plan.queryBlocks).fixed();
    return {.time =
                elapsedTime(target, work, tasks) * (multiplyAddsOf(shape) / multiplyAddsOf(plan)),
            .tasks = tasks,
            .registers = micro.registers(target),
            .unrolled = knobs.rows * knobs.vectors * knobs.unroll,
            .loadsPerStep = micro.loadsPerMultiplyAdd(),
            .innerBytes = plan.keys.fixed() * plan.width * floatBytes,
            .outerBytes = plan.keys.fixed() * rowBytes};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    Plan plan(AttentionShape::of(kernel.op), kernel.target, knobs);
    if (plan.queries.isOpen())
      plan.cutInto(unwrap(kernel.mostTasks));
    Extent entries = productOf(plan.batch);
    // The more heads a task sweeps together, the longer the runs that it reads.
    Extent threads = kernel.target.threads;
    Extent headBlocks = headBlocksOf(plan, minimum(kernel.mostTasks.value_or(threads), threads));

    auto inPanels = [&](const Index &task) {
      Point place = kernel.split(task, {plan.queryBlocks, entries, plan.heads()});
      emitPanels(kernel, {kernel, kernel.split(place[1], plan.batch)},
                 {.rows = knobs.rows, .width = plan.width, .unroll = knobs.unroll}, place[2],
                 kernel.share(place[0], plan.queryBlocks, plan.panels.count()));
    };
    auto decode = [&](const Index &task) {
      Point place = kernel.split(task, {entries, headBlocks});
      emitDecoding(kernel, {kernel, kernel.split(place[0], plan.batch)},
                   kernel.share(place[1], headBlocks, plan.keyHeads));
    };

    Extent panelTasks = plan.queryBlocks * plan.allHeads(), decodingTasks = entries * headBlocks;
    if (!mayDecode(plan))
      return inPanels(kernel.task({panelTasks})[0]);
    if (alwaysDecodes(plan))
      return decode(kernel.task({decodingTasks})[0]);
    Index task =
        kernel.task({ifEqual(plan.queries / manyQueries, 0, decodingTasks, panelTasks)})[0];
    auto among = [&](Extent tasks) { return Index::of(kernel.value(task), 0, tasks - 1); };
    kernel.ifInside(
        plan.queries, manyQueries, [&] { decode(among(decodingTasks)); },
        [&] { inPanels(among(panelTasks)); });
  }
};

} // namespace

const CpuAlgorithm &fusedAttention() {
  static const FusedAttention algorithm;
  return algorithm;
}

} // namespace tenon
