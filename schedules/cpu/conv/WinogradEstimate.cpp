// What a Winograd convolution costs.
#include "schedules/cpu/conv/OpenBands.h"
#include "schedules/cpu/conv/Winograd.h"
#include "schedules/cpu/integer/WinogradFilters.h"
#include "schedules/model/Bytes.h"
#include "schedules/model/Costs.h"
#include "schedules/model/Shares.h"

namespace tenon::winograd {
namespace {

/// The cycles for each vector at each position of a patch: the adds, loads and stores of the two
/// transforms.
constexpr double inputTransformCycles = 4.5, outputTransformCycles = 3.5;

/// The part of the latter that a strip saves by keeping its sums in L1.
constexpr double sumsToL2Cycles = 2;

/// The cycles for each vector of filters that a kernel transforms itself: of bytes, and of floats.
constexpr double filterTransformCycles = 1.5, floatFilterTransformCycles = 3;

/// To start a register tile and store it. Less than a GEMM's, since all the loops are alike.
constexpr double tileCycles = 16;

/// Transformed inputs are written to as many streams as there are positions, which no prefetcher
/// follows. That stalls as long as this many reads of them would, within L2 and beyond it.
constexpr int64_t writeStallInL2 = 6, writeStallBeyondL2 = 16;

/// Weights over this many times L2 are read from a part of L3 that is this many times as slow.
constexpr int64_t nearWeightsInL2s = 4, farWeightStall = 3;

/// The sizes of the transformed tensors, in bytes.
struct Footprints {
  explicit Footprints(const Plan &plan)
      : weights(plan.weightBytes()),
        data(plan.positions() * plan.patches * plan.steps() * floatBytes),
        sums(plan.positions() * plan.patches * plan.panelWidth * floatBytes) {}

  int64_t weights;
  int64_t data, sums; ///< of one strip
};

/// For one position of some `patches`, over all panels, with its share of the transforms.
double positionCycles(const Target &target, const Plan &plan, MicroKernel micro, int64_t patches) {
  double multiplying = 0;
  for (Chunks::Group rows : Chunks::even(patches, plan.knobs.rows).groups) {
    for (Chunks::Group columns : plan.panels.groups) {
      micro.rows = rows.size;
      micro.vectors = ceilDiv(columns.size, target.lanes);
      double starting = tileCycles;
      if (plan.isOnline)
        starting = real(plan.inChannels / plan.channelsInBlock()) *
                   (tileCycles + real(micro.rows * micro.vectors));
      else if (plan.isInteger())
        starting += real(ceilDiv(plan.steps(), stepsInBlock(plan, target)) - 1) *
                    (tileCycles + real(micro.rows * micro.vectors));
      multiplying += real(rows.count * columns.count) *
                     (starting + real(plan.steps()) * micro.cyclesPerStep(target));
    }
  }
  // Each block of columns transforms the inputs again.
  int64_t inputs =
      patches * plan.runs() * ceilDiv(plan.run(), target.lanes * plan.depth()) * plan.columnBlocks;
  int64_t outputs = patches * ceilDiv(plan.outChannels, target.lanes);
  // A square is transformed along both its sides.
  double share = std::min(plan.vertical.tile, plan.horizontal.tile) == 1 ? 0.5 : 1;
  double perOutput =
      outputTransformCycles - (!plan.isNumbered && staysInL1(plan, target) ? sumsToL2Cycles : 0);
  return multiplying + share * (real(inputs) * inputTransformCycles + real(outputs) * perOutput);
}

/// The positions along `axis` that the last patch uses, and those that it leaves out.
std::array<int64_t, 2> positionsOf(const WinogradAxis &axis, int64_t lastOutputs) {
  int64_t used = llvm::count_if(llvm::seq(axis.positions()),
                                [&](int64_t position) { return axis.uses(position, lastOutputs); });
  return {used, axis.positions() - used};
}

/// For a strip of `rows` by `columns` patches.
double stripCycles(const Target &target, const Plan &plan, const MicroKernel &micro, int64_t rows,
                   int64_t columns) {
  std::array down = positionsOf(plan.vertical, plan.lastPatch().height);
  std::array across = positionsOf(plan.horizontal, plan.lastPatch().width);
  double cycles = 0;
  for (int64_t y : {0, 1})
    for (int64_t x : {0, 1})
      if (int64_t patches = (rows - y) * (columns - x); patches > 0 && down[y] * across[x] > 0)
        cycles += real(down[y] * across[x]) * positionCycles(target, plan, micro, patches);
  if (plan.isInteger() || plan.isOnline)
    cycles += real(plan.filters() * plan.steps() * ceilDiv(plan.outChannels, target.lanes)) *
              (plan.isOnline ? floatFilterTransformCycles : filterTransformCycles);
  return cycles;
}

double stripStalls(const Target &target, const Plan &plan, const Footprints &bytes) {
  int64_t writeStall = bytes.data > target.l2Bytes ? writeStallBeyondL2 : writeStallInL2;
  int64_t dataReads = (plan.panels.count() + writeStall * plan.columnBlocks).fixed();
  int64_t weightReads = bytes.weights > nearWeightsInL2s * target.l2Bytes ? farWeightStall : 1;
  return reloadCycles(target, real(bytes.data * dataReads), bytes.data + bytes.sums) +
         reloadCycles(target, real(bytes.weights * weightReads), bytes.weights + bytes.data);
}

/// Expects bands and strips.
Estimate estimateInBands(Workload workload, const Plan &plan) {
  const Target &target = workload.target;
  Footprints bytes(plan);
  MicroKernel micro{plan.multiplyAdd, std::min(plan.knobs.rows, plan.patches),
                    plan.panelWidth / target.lanes};

  // Each task copies some rows of the input more than its patches cover.
  int64_t tasksOfImage = (plan.bands.count() * plan.columnBlocks).fixed();
  int64_t haloRows = std::max<int64_t>(plan.vertical.reach<int64_t>(0), 0);
  Extent haloVectors = haloRows * tasksOfImage * plan.width * plan.horizontal.stride *
                       ceilDiv(plan.inChannels, target.lanes);
  double compute = real(haloVectors) * target.machine.copyCyclesPerVector;
  for (Chunks::Group band : plan.bands.groups)
    for (Chunks::Group strip : plan.strips.groups)
      if (band.count * strip.count > 0)
        compute += real(band.count * strip.count) *
                   stripCycles(target, plan, micro, band.size, strip.size);
  // For bytes, the transforms' cycles were fitted with the epilogue in them.
  if (!plan.isInteger())
    compute += real(plan.height * plan.width * ceilDiv(plan.outChannels, target.lanes)) *
               epilogueCycles(workload);
  Extent strips = plan.images * plan.bands.count() * plan.strips.count();
  TaskCycles work{.compute = real(plan.images) * compute,
                  .cache = real(strips) * stripStalls(target, plan, bytes),
                  .unevenness = unevennessOf(target, plan.bands.extent, plan.bands.count()) *
                                unevennessOf(target, plan.panels.count(), plan.columnBlocks)};

  int64_t images = plan.images.fixed(), tasks = images * tasksOfImage;
  // Threads that share bands rather than channels each read all the weights, the first of them
  // from memory and the others about twice as fast.
  int64_t readers = ceilDiv(std::min(target.threads, tasks), plan.columnBlocks);
  // Weights that outgrow L3 come from memory again for each image.
  int64_t passes = bytes.weights > target.machine.l3InL2s * target.l2Bytes ? images : 1;
  Extent computed =
      plan.patchesDown() * plan.vertical.tile * plan.patchesAcross * plan.horizontal.tile;
  return {.time = elapsedTime(target, work, tasks, bytes.weights * passes * (1 + readers) / 2),
          .tasks = tasks,
          .registers = micro.registers(target),
          .unrolled = micro.rows * micro.vectors * plan.knobs.unroll,
          .loadsPerStep = micro.loadsPerMultiplyAdd(),
          .usefulShare = real(plan.height * plan.width) / real(computed),
          .innerBytes = plan.steps() * (plan.panelWidth + plan.patches) * floatBytes,
          .outerBytes = bytes.data + bytes.sums,
          .streamedBytes = (bytes.weights * strips).fixed()};
}

/// A plan in bands that costs what the numbered `plan` does.
Plan asColumnOfPatches(Plan plan, const Target &target) {
  Extent patches = plan.allPatches();
  plan.images = plan.patchesAcross = 1;
  plan.height = patches * plan.vertical.tile;
  plan.width = plan.horizontal.tile;
  OpenBlocks blocks(plan, target, target.threads);
  plan.bands = Chunks::among(patches, blocks.bands.fixed());
  plan.strips = Chunks::among(1, 1);
  plan.columnBlocks = blocks.columnBlocks.fixed();
  plan.patches = plan.bands.largest();
  return plan;
}

} // namespace

bool staysInL1(const Plan &plan, const Target &target) {
  Footprints bytes(plan);
  return reloadCycles(target, 1, bytes.data + bytes.sums) == 0;
}

Estimate estimateOf(Workload workload, const Plan &plan) {
  const Target &target = workload.target;
  if (!plan.isNumbered)
    return estimateInBands(workload, plan);
  if (!hasOpenSizes(workload.op))
    return estimateInBands(workload, asColumnOfPatches(plan, target));
  Estimate largest;
  Time time = timeOverSizes(workload.op, [&](ArrayRef<Extent> result) {
    Plan sized = plan;
    sized.resize(result);
    largest = estimateInBands(workload, asColumnOfPatches(sized, target));
    if (!plan.isOnline || sized.directSaving() <= 0)
      return largest.time;
    int64_t depth = plan.vertical.taps * plan.horizontal.taps * plan.inChannels;
    double multiplyAdds = real(productOf(result) * depth / target.lanes);
    return Time{.compute = multiplyAdds * plan.multiplyAdd.cycles / real(target.threads),
                .memory = largest.time.memory,
                .launch = largest.time.launch};
  });
  largest.time = time;
  // Any tile may be needed, however few the patches were.
  largest.registers =
      MicroKernel{plan.multiplyAdd, plan.knobs.rows, plan.panelWidth / target.lanes}.registers(
          target);
  return largest;
}

} // namespace tenon::winograd
