#include "schedules/cpu/nest/NestModel.h"

#include "schedules/emit/Buffer.h"
#include "schedules/emit/LaneAnalysis.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Bytes.h"
#include "schedules/model/Costs.h"
#include "schedules/model/PlannedSizes.h"

#include <numeric>

namespace arith = mlir::arith;

namespace tenon {
namespace {

constexpr double lineBytes = cacheLineBytes;
constexpr int64_t pageBytes = 4096;

/// An open axis is planned as at least this long, so that its tiles suit the larger sizes too.
constexpr int64_t shortestPlanned = 48;

// A box is the part of the iteration space that the loops up to some level cover.
constexpr int tileLevel = 0;    ///< one tile, in one section of the reduction
constexpr int sectionLevel = 1; ///< all the tiles of one band, in one section
constexpr int bandLevel = 2;    ///< one band, in all sections
constexpr int wholeLevel = 3;   ///< the same, with the outer loops too

/// Near the largest, but higher the closer the others come to it, as no two units overlap
/// perfectly.
double slowest(std::initializer_list<double> cycles) {
  double sum = 0;
  for (double each : cycles)
    sum += each * each * each * each * each * each;
  return std::cbrt(std::sqrt(sum));
}

/// In elements, from one position along `axis` to the next. An open dimension counts as at least 2
/// long, so that the one outside it is never taken for contiguous.
int64_t strideOf(const Access &access, int64_t axis) {
  int64_t stride = 0;
  for (auto [index, extent] : llvm::zip(access.indices, shapeOf(access.tensor))) {
    int64_t length = extent == 1 ? 1 : std::max<int64_t>(extent.typical(), 2);
    stride = stride * length + index.coefficients[axis];
  }
  return stride;
}

/// How many plain loads one vector of `access` is worth.
double loadCost(const Tiling &tiling, const Access &access) {
  int64_t stride = strideOf(access, tiling.vectors.axis);
  // What no step changes is loaded once, before the loops.
  auto isUsed = [&](int64_t axis) { return access.uses(axis); };
  if (stride == 0 ||
      llvm::none_of(llvm::seq(tiling.computation.rank, tiling.computation.axisCount()), isUsed))
    return 1;
  if (stride != 1)
    return real(std::abs(stride) <= widestShuffledStride ? 3 * std::abs(stride) : 3 * tiling.width);
  // A window's vectors are not aligned, and those that cross a line take two accesses.
  double bytes = real(tiling.width * bytesOf(elementOf(access.tensor)));
  return access.indices.back().axes().size() > 1 ? 1 + bytes / lineBytes : 1;
}

// LLVM loads only once what several rows of a tile read of a window.

bool slidesWithSteps(const Tiling &tiling, const Access &access) {
  return tiling.rows.count > 1 && tiling.unroll > 1 && tiling.innerAxis != tiling.vectors.axis &&
         Tiling::slides(access, tiling.rows.axis, tiling.innerAxis);
}

bool slidesInTile(const Tiling &tiling, const Access &access) {
  return tiling.columns.count > 1 && Tiling::slides(access, tiling.rows.axis, tiling.columns.axis);
}

} // namespace

NestModel::NestModel(Workload workload)
    : workload(workload), op(cast<ComputeOp>(workload.op)), computation(Computation::of(op)),
      fusesProduct_(computation.combiner == Combiner::Sum && workload.target.hasFma &&
                    termOf(op).getDefiningOp<arith::MulFOp>()),
      hasAddition_(lastAdditionIn(op.getBody())),
      interleavesTerms_(interleavesTerms(op.getBody(), workload.target)),
      epilogueCycles_(epilogueCycles(workload)) {
  for (auto [axis, extent] : llvm::enumerate(computation.extents)) {
    extents_.push_back(
        real(std::max<int64_t>({extent.typical(), plannedSize(extent, shortestPlanned), 1})));
    operations_.push_back(operationsAlong(static_cast<int64_t>(axis)));
  }
}

Tiling NestModel::tilingOf(const Knobs &knobs) const {
  return tenon::tilingOf(op, computation, knobs, workload.target);
}

bool NestModel::canAddByFma() const {
  if (!workload.target.hasFma || !termOf(op).getType().isFloat())
    return false;
  return computation.combiner == Combiner::Sum ? !fusesProduct_ : hasAddition_;
}

//===--- The hot loop ---------------------------------------------------------------------===//

NestModel::Operations NestModel::operationsAlong(int64_t vectorAxis) const {
  Region &body = ComputeOp(op).getBody();
  SmallVector<Value> varying;
  for (auto [element, access] : llvm::zip(body.getArguments(), computation.accesses))
    if (access.uses(vectorAxis))
      varying.push_back(element);
  LaneAnalysis lanes(body, vectorAxis, varying);
  Operations operations;
  body.walk([&](Operation *inner) {
    if (auto read = dyn_cast<ReadOp>(inner); read && !lanes.areUniform(read.getIndices())) {
      std::optional<RampIndex> ramp = lanes.rampIndexOf(read.getIndices());
      bool isContiguous = ramp && ramp->dimension + 1 == rankOf(read.getTable());
      operations.others += isContiguous ? 2 : real(4 * workload.target.lanes);
    } else if (isa<arith::AddFOp, arith::SubFOp>(inner)) {
      ++operations.adds;
    } else if (isa<arith::MinimumFOp, arith::MaximumFOp>(inner)) {
      ++operations.extremes;
    } else if (isa<arith::MulFOp>(inner) || operationsOf(*inner) > 1) {
      operations.multiplies += real(operationsOf(*inner));
    } else if (inner->getNumResults() > 0) {
      operations.others += real(operationsOf(*inner));
    }
  });
  return operations;
}

/// Those of the term and of its combining, with each minimum or maximum counted by its units.
NestModel::Operations NestModel::withCombiner(const Knobs &knobs) const {
  Operations operations = operations_[knobs.vectorAxis];
  if (!termOf(op).getType().isFloat())
    ++operations.others;
  else if (computation.combiner != Combiner::Sum)
    ++operations.extremes;
  else if (!fusesProduct_)
    ++operations.adds;
  // The adders take minima and maxima too. One that keeps NaNs has a comparison and a blend more.
  operations.adds += operations.extremes;
  operations.multiplies += knobs.scan ? 0 : 2 * operations.extremes;
  if (!knobs.fma)
    return operations;
  ++operations.multiplies;
  --operations.adds;
  return operations;
}

int64_t NestModel::registersOf(const Tiling &tiling, const Knobs &knobs) const {
  // An element stays in a register from its load to its last use, in the order of the slots.
  int64_t held = 0, passing = 0;
  for (const Access &access : computation.accesses) {
    int64_t live = 0;
    for (TileSide side : {tiling.rows, tiling.columns, tiling.vectors})
      if (side.count > 1)
        live = access.uses(side.axis) ? live * side.count : std::max<int64_t>(live, 1);
    // What a window shares with the next step, or with the next row, stays too.
    if (slidesWithSteps(tiling, access))
      live = tiling.loadsOf(access);
    else if (slidesInTile(tiling, access))
      live = tiling.loadsOf(access) / tiling.rows.count;
    held += live;
    passing = std::max<int64_t>(passing, live == 0);
  }
  Operations operations = withCombiner(knobs);
  auto temporaries = static_cast<int64_t>(std::ceil(std::log2(operations.total())));
  int64_t needed = tiling.accumulators() + held + std::max(passing, temporaries) + knobs.fma;
  // A single accumulator has to do, however much is spilled.
  return tiling.accumulators() == 1 ? std::min(needed, workload.target.registers) : needed;
}

double NestModel::tripsAlong(const Tiling &tiling, int64_t axis) const {
  return std::ceil(extents_[axis] / real(tiling.sizeAlong(axis)));
}

double NestModel::tripsAlong(const Tiling &tiling, ArrayRef<int64_t> axes) const {
  double trips = 1;
  for (int64_t axis : axes)
    trips *= tripsAlong(tiling, axis);
  return trips;
}

/// Tiles at the edges are smaller.
double NestModel::meanCount(const Tiling &tiling, TileSide side) const {
  if (side.count == 1)
    return 1;
  double unit = real(tiling.sizeAlong(side.axis) / side.count);
  return std::ceil(extents_[side.axis] / unit) / tripsAlong(tiling, side.axis);
}

double NestModel::loadsPerStep(const Tiling &tiling, IsStaged isStaged) const {
  double loads = 0;
  for (const Access &access : computation.accesses) {
    double count = isStaged(access) ? 1 : loadCost(tiling, access);
    for (TileSide side : {tiling.rows, tiling.columns, tiling.vectors})
      count *= access.uses(side.axis) ? meanCount(tiling, side) : 1;
    double rows = meanCount(tiling, tiling.rows);
    auto sharedWith = [&](double others) { return (rows + others - 1) / (rows * others); };
    if (slidesWithSteps(tiling, access))
      count *= sharedWith(real(tiling.unrolling().back()));
    else if (slidesInTile(tiling, access))
      count *= sharedWith(meanCount(tiling, tiling.columns));
    loads += count;
  }
  return loads;
}

double NestModel::stepCycles(const Tiling &tiling, const Knobs &knobs, IsStaged isStaged) const {
  const MachineModel &machine = workload.target.machine;
  double terms = meanCount(tiling, tiling.rows) * meanCount(tiling, tiling.columns) *
                 meanCount(tiling, tiling.vectors);
  Operations operations = withCombiner(knobs);
  // A load passes through the same queues as the arithmetic, and so is not quite free.
  double loaded = loadsPerStep(tiling, isStaged), loads = loaded / machine.loadsPerCycle;
  double arithmetic =
      std::max(terms * std::max(operations.adds, operations.multiplies) / machine.fmasPerCycle,
               (terms * operations.total() + loaded / 2) / (machine.simpleOpsPerCycle + 0.5));
  double latency = knobs.scan ? machine.fmaLatency / 2 : machine.fmaLatency;
  double counting = 0.25 / real(llvm::product_of(tiling.unrolling()));
  // LLVM starts the loads of later steps early. With no room for those it spills the 1 of `fma`,
  // or an accumulator. Those of a sum also change registers from step to step.
  constexpr double spillFactor = 1.1;
  bool spills = knobs.fma && knobs.unroll > 1 &&
                (computation.combiner == Combiner::Sum ||
                 registersOf(tiling, knobs) + tiling.vectors.count > workload.target.registers);
  if (interleavesTerms_) {
    // The steps of a long term wait for each other, and each such term has its own temporaries.
    constexpr double shareInChain = 0.25, temporaries = 3;
    latency *= shareInChain * operations.total();
    spills = terms * temporaries > real(workload.target.registers);
  }
  return slowest({arithmetic, loads, latency}) * (spills ? spillFactor : 1) + counting;
}

/// For one tile: its loops, its epilogue and its stores.
double NestModel::finishCycles(const Tiling &tiling) const {
  constexpr double tileCycles = 8, foldCycles = 6, transposeCycles = 3;
  double results = meanCount(tiling, tiling.rows) * meanCount(tiling, tiling.columns);
  auto isLast = [&](int64_t axis) {
    return productOf(computation.shape().drop_front(axis + 1)) == 1;
  };
  if (computation.isReduction(tiling.vectors.axis))
    return tileCycles + results * (foldCycles + real(tiling.vectors.count) + epilogueCycles_);
  double store = isLast(tiling.vectors.axis)                         ? 0
                 : isLast(tiling.rows.axis) && tiling.rows.count > 1 ? transposeCycles
                                                                     : 1.5 * real(tiling.width);
  return tileCycles + results * meanCount(tiling, tiling.vectors) * (store + epilogueCycles_);
}

double NestModel::computeCycles(const Tiling &tiling, const Knobs &knobs, IsStaged isStaged) const {
  constexpr double longestPredicted = 32, shortLoopCycles = 2;
  Integers loops = tiling.reductionLoops();
  double cycles = stepCycles(tiling, knobs, isStaged);
  for (auto [axis, unrolled] : llvm::reverse(llvm::zip(loops, tiling.unrolling()))) {
    double trips = tripsAlong(tiling, axis), rounds = trips / real(unrolled);
    cycles = cycles * trips + (rounds != std::floor(rounds) ? shortLoopCycles : 0);
    if (rounds > 1)
      cycles +=
          rounds > longestPredicted ? workload.target.machine.loopExitCycles : shortLoopCycles;
  }
  cycles += finishCycles(tiling);
  for (int64_t axis = 0; axis < computation.rank; ++axis)
    cycles *= tripsAlong(tiling, axis);
  // An open axis that is typically shorter than a vector leaves lanes idle.
  Extent along = computation.extents[tiling.vectors.axis];
  return along.isOpen() ? cycles * std::max(real(tiling.width) / std::max(real(along), 1.0), 1.0)
                        : cycles;
}

double NestModel::bestCyclesOf(const Tiling &tiling, const Knobs &knobs) const {
  return computeCycles(tiling, knobs, [&](const Access &it) { return canStage(tiling, it); });
}

//===--- Caches ---------------------------------------------------------------------------===//

double NestModel::bandsOf(const NestPlan &plan) const {
  if (!plan.bandAxis || plan.knobs.band == 0)
    return 1;
  return std::ceil(tripsAlong(plan.tiling, *plan.bandAxis) / real(plan.knobs.band));
}

double NestModel::sectionsOf(const NestPlan &plan) const {
  return plan.knobs.depth == 0 ? 1 : std::ceil(extents_[plan.sectionAxis] / real(plan.depth()));
}

NestModel::Sizes NestModel::sizesOver(const NestPlan &plan, int levels) const {
  Sizes sizes = extents_;
  for (int64_t axis = 0; axis < computation.rank; ++axis) {
    bool isWhole = (levels >= sectionLevel && llvm::is_contained(plan.inner, axis)) ||
                   (levels >= wholeLevel && llvm::is_contained(plan.outer, axis));
    if (!isWhole)
      sizes[axis] /= tripsAlong(plan.tiling, axis);
    else if (axis == plan.bandAxis)
      sizes[axis] /= bandsOf(plan);
  }
  if (levels < bandLevel)
    sizes[plan.sectionAxis] /= sectionsOf(plan);
  return sizes;
}

NestModel::Footprint NestModel::footprintOf(const Access &access, const Sizes &sizes,
                                            bool isStaged) const {
  double run = real(bytesOf(elementOf(access.tensor))), runs = 1, crowding = 1;
  double stride = run;
  for (auto [index, extent] : llvm::reverse(llvm::zip(access.indices, shapeOf(access.tensor)))) {
    double span = 1, positions = 1, whole = 1;
    for (auto [coefficient, size, all] : llvm::zip(index.coefficients, sizes, extents_)) {
      span += real(std::abs(coefficient)) * (size - 1);
      whole += real(std::abs(coefficient)) * (all - 1);
      positions *= coefficient != 0 ? size : 1;
    }
    if (isStaged || run >= stride) {
      run *= span;
    } else {
      if (runs == 1 && span > 1)
        crowding =
            real(std::gcd(static_cast<int64_t>(stride), pageBytes)) / std::max(run, lineBytes);
      runs *= std::min(span, positions);
    }
    stride *= extent.isFixed() ? real(extent) : whole;
  }
  // A short run takes whole lines, and the prefetchers do not see it coming.
  double bytes = runs * (runs > 1 ? run + lineBytes : run);
  return {bytes, bytes * std::max(crowding, 1.0)};
}

NestModel::Footprint NestModel::footprintOf(const NestPlan &plan, int levels) const {
  Sizes sizes = sizesOver(plan, levels);
  Footprint sum{0, 0};
  for (const Access &access : computation.accesses) {
    bool isContiguous = isPacked(plan.tiling, access) ||
                        (levels < bandLevel && plan.isStaged(access)) ||
                        (levels == bandLevel && plan.isStaged(access) && plan.knobs.depth == 0);
    Footprint own = footprintOf(access, sizes, isContiguous);
    sum = {sum.bytes + own.bytes, sum.room + own.room};
  }
  return sum;
}

/// An input comes in once for each box that fits the cache. One that is the same in the next box
/// also stays for that.
double NestModel::trafficInto(const NestPlan &plan, double cacheBytes) const {
  int fitting = -1;
  while (fitting < bandLevel && footprintOf(plan, fitting + 1).room <= cacheBytes)
    ++fitting;
  int levels = fitting + 1;
  double boxes = tripsAlong(plan.tiling, plan.batch);
  boxes *= levels >= sectionLevel ? bandsOf(plan) : tripsAlong(plan.tiling, plan.inner);
  boxes *= levels >= bandLevel ? 1 : sectionsOf(plan);
  boxes *= levels >= wholeLevel ? 1 : tripsAlong(plan.tiling, plan.outer);
  return boxes * footprintOf(plan, levels).bytes;
}

/// To copy and to scan all the staged panels.
double NestModel::panelCycles(const NestPlan &plan) const {
  const MachineModel &machine = workload.target.machine;
  Sizes tile = sizesOver(plan, tileLevel);
  double cycles = 0;
  for (const Access &access : computation.accesses) {
    if (!plan.isStaged(access))
      continue;
    double vectors = footprintOf(access, tile, true).bytes /
                     real(plan.tiling.width * bytesOf(elementOf(access.tensor)));
    cycles += vectors * real(plan.knobs.scan);
    if (isPacked(plan.tiling, access))
      continue;
    bool transposes = strideOf(access, plan.tiling.vectors.axis) != 1;
    cycles += vectors * machine.copyCyclesPerVector * (transposes ? 3 : 1) +
              footprintOf(access, tile, false).bytes / machine.l3BytesPerCycle;
  }
  return cycles * tripsAlong(plan.tiling, plan.batch) * bandsOf(plan) *
         tripsAlong(plan.tiling, plan.outer) * sectionsOf(plan);
}

/// For one task to scan the inputs that are not staged.
double NestModel::scanCycles(const NestPlan &plan) const {
  double bytes = 0;
  for (const Access &access : computation.accesses)
    if (plan.knobs.scan && !plan.isStaged(access))
      bytes += footprintOf(access, extents_, false).bytes;
  return bytes / workload.target.machine.l3BytesPerCycle;
}

/// To leave each tile after each section but the last, and to come back to it.
double NestModel::resumeCycles(const NestPlan &plan) const {
  const Tiling &tiling = plan.tiling;
  double cycles = workload.target.machine.loopExitCycles + finishCycles(tiling) +
                  real(2 * tiling.accumulators());
  for (int64_t axis = 0; axis < computation.rank; ++axis)
    cycles *= tripsAlong(tiling, axis);
  return cycles * (sectionsOf(plan) - 1);
}

Estimate NestModel::estimate(const Knobs &knobs) const {
  const Target &target = workload.target;
  const MachineModel &machine = target.machine;
  NestPlan plan(tilingOf(knobs), knobs);
  const Tiling &tiling = plan.tiling;
  auto isStaged = [&](const Access &access) {
    return plan.isStaged(access) || isPacked(tiling, access);
  };
  double pieces = tripsAlong(tiling, plan.batch) * bandsOf(plan) * tripsAlong(tiling, plan.outer);
  double tasks = std::min(real(knobs.tasks), pieces), inputBytes = 0;
  for (const Access &access : computation.accesses)
    inputBytes += footprintOf(access, extents_, false).bytes;

  double compute = computeCycles(tiling, knobs, isStaged) + resumeCycles(plan);
  double fromL2 = trafficInto(plan, 0.9 * real(target.l1Bytes));
  double fromL3 = trafficInto(plan, 0.7 * real(target.l2Bytes));
  bool spillsL3 = inputBytes > real(machine.l3InL2s * target.l2Bytes);
  double busy = slowest(
      {compute, fromL2 / machine.l3BytesPerCycle,
       fromL3 / (spillsL3 ? 2 * machine.memoryBytesPerCycle : machine.l3BytesPerCycle / 2)});
  double stalls = fromL2 / machine.l2BytesPerStallCycle + fromL3 / machine.l3BytesPerStallCycle;
  double preparing = panelCycles(plan) + tasks * scanCycles(plan);
  TaskCycles work{.compute = compute + preparing + pieces * machine.loopExitCycles,
                  .cache = busy - compute + stalls,
                  .unevenness = std::ceil(pieces / tasks) * tasks / pieces};

  double planned = 1;
  for (double extent : extents_)
    planned *= extent;
  double share = std::max(real(productOf(computation.extents)), 1.0) / planned;
  double along = extents_[knobs.vectorAxis], terms = real(tiling.accumulators());
  return {.time = elapsedTime(target, work, static_cast<int64_t>(tasks)) * share,
          .tasks = static_cast<int64_t>(tasks),
          .registers = registersOf(tiling, knobs),
          .unrolled = static_cast<int64_t>(terms * withCombiner(knobs).total()) *
                      llvm::product_of(tiling.unrolling()),
          .loadsPerStep = loadsPerStep(tiling, isStaged) / terms,
          .usefulShare = along / (std::ceil(along / real(tiling.width)) * real(target.lanes)),
          .innerBytes = static_cast<int64_t>(footprintOf(plan, tileLevel).room),
          .outerBytes = static_cast<int64_t>(footprintOf(plan, bandLevel).room),
          .streamedBytes = static_cast<int64_t>(fromL3)};
}

} // namespace tenon
