// The space, the default and the estimate of Winograd's algorithm. WinogradBand.cpp generates it
// for fixed sizes, and WinogradOpenBand.cpp for open ones.
#include "schedules/cpu/conv/Winograd.h"

#include "ir/Exactness.h"
#include "ir/weights/WeightBounds.h"
#include "schedules/cpu/conv/OpenBands.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/integer/WinogradFilters.h"
#include "schedules/emit/MicroKernel.h"
#include "schedules/model/Bytes.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace winograd {
namespace {

/// The cycles for each vector at each position of a patch: the adds, loads and stores of the two
/// transforms.
constexpr double inputTransformCycles = 4.5, outputTransformCycles = 3.5;

/// The same for each vector of filters that a kernel transforms itself: of bytes, and of floats.
constexpr double filterTransformCycles = 1.5, floatFilterTransformCycles = 3;

/// To start a register tile and store it. Less than a GEMM's, since all the loops are alike.
constexpr double tileCycles = 16;

/// Transformed inputs are written to as many streams as there are positions, which no prefetcher
/// follows. That stalls as long as this many reads of them would, within L2 and beyond it.
constexpr int64_t writeStallInL2 = 6, writeStallBeyondL2 = 16;

/// Weights over this many times L2 are read from a part of L3 that is this many times as slow.
constexpr int64_t nearWeightsInL2s = 4, farWeightStall = 3;

/// With open sizes there is code for a register tile of each height, so by default it is no taller.
constexpr int64_t tallestOpenTile = 8;

constexpr int64_t mostTilesInOpenBand = 32;

/// The sizes of the transformed tensors, in bytes.
struct Footprints {
  explicit Footprints(const Plan &plan)
      : weights(plan.weightBytes()),
        data(plan.positions() * plan.patches * plan.steps() * floatBytes),
        sums(plan.positions() * plan.patches * plan.panelWidth * floatBytes) {}

  int64_t weights;
  int64_t data, sums; ///< of one task
};

/// For one band of `patches`, over all its panels.
double bandCycles(const Target &target, const Plan &plan, MicroKernel micro, int64_t patches) {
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
  int64_t inputs = patches * ceilDiv(plan.steps(), target.lanes) * plan.columnBlocks;
  int64_t outputs = patches * ceilDiv(plan.outChannels, target.lanes);
  if (plan.isInteger() || plan.isOnline)
    multiplying += real(plan.steps() * ceilDiv(plan.outChannels, target.lanes)) *
                   (plan.isOnline ? floatFilterTransformCycles : filterTransformCycles);
  double share = plan.isLine ? 0.5 : 1; // a square is transformed along both its sides
  return real(plan.positions()) * (multiplying + share * real(inputs) * inputTransformCycles +
                                   share * real(outputs) * outputTransformCycles);
}

double bandStalls(const Target &target, const Plan &plan, const Footprints &bytes) {
  int64_t writeStall = bytes.data > target.l2Bytes ? writeStallBeyondL2 : writeStallInL2;
  int64_t dataReads = (plan.panels.count() + writeStall * plan.columnBlocks).fixed();
  int64_t weightReads = bytes.weights > nearWeightsInL2s * target.l2Bytes ? farWeightStall : 1;
  return reloadCycles(target, real(bytes.data * dataReads), bytes.data + bytes.sums) +
         reloadCycles(target, real(bytes.weights * weightReads), bytes.weights + bytes.data);
}

/// Expects fixed sizes.
Estimate estimateOf(const Target &target, const Plan &plan) {
  Footprints bytes(plan);
  MicroKernel micro{plan.multiplyAdd, std::min(plan.knobs.rows, plan.patches),
                    plan.panelWidth / target.lanes};

  // Each task copies two rows of the input more than its patches cover.
  int64_t tasksOfImage = (plan.bands.count() * plan.columnBlocks).fixed();
  Extent haloVectors = 2 * tasksOfImage * plan.width * ceilDiv(plan.inChannels, target.lanes);
  double compute = real(haloVectors) * target.machine.copyCyclesPerVector;
  for (Chunks::Group band : plan.bands.groups)
    if (band.count > 0)
      compute += real(band.count) *
                 bandCycles(target, plan, micro, band.size * plan.patchesAcross.fixed());
  TaskCycles work{.compute = real(plan.images) * compute,
                  .cache =
                      real(plan.images * plan.bands.count()) * bandStalls(target, plan, bytes)};

  int64_t images = plan.images.fixed(), tasks = images * tasksOfImage;
  // Threads that share bands rather than channels each read all the weights, the first of them
  // from memory and the others about twice as fast.
  int64_t readers = ceilDiv(std::min(target.threads, tasks), plan.columnBlocks);
  // Weights that outgrow L3 come from memory again for each image.
  int64_t passes = bytes.weights > target.machine.l3InL2s * target.l2Bytes ? images : 1;
  return {.time = elapsedTime(target, work, tasks, bytes.weights * passes * (1 + readers) / 2),
          .tasks = tasks,
          .registers = micro.registers(target),
          .unrolled = micro.rows * micro.vectors * plan.knobs.unroll,
          .loadsPerStep = micro.loadsPerMultiplyAdd(),
          .usefulShare =
              real(plan.height * plan.width) /
              real(roundUp(plan.height, plan.knobs.tile) * plan.patchesAcross * plan.knobs.tile),
          .innerBytes = plan.steps() * (plan.panelWidth + plan.patches) * floatBytes,
          .outerBytes = bytes.data + bytes.sums,
          .streamedBytes = (bytes.weights * images * plan.bands.count()).fixed()};
}

/// A plan of fixed sizes that costs what the open `plan` does when its result has `shape`.
Plan asColumnOfPatches(Plan plan, const Target &target, ArrayRef<Extent> shape) {
  int64_t tile = plan.knobs.tile;
  plan.resize(shape);
  Extent patches = plan.allPatches();
  plan.images = plan.patchesAcross = 1;
  plan.height = patches * tile;
  plan.width = tile;
  OpenBlocks blocks(plan, target, target.threads);
  plan.bands = Chunks::among(patches, blocks.bands.fixed());
  plan.columnBlocks = blocks.columnBlocks.fixed();
  plan.patches = plan.bands.largest();
  return plan;
}

MultiplyAdd multiplyAddOf(Operation *conv, const Target &target) {
  if (multipliesBytes(conv))
    return MultiplyAdd::of(Dot::Int16, conv->getContext(), target, hasUnsignedInput(conv));
  return MultiplyAdd::of(elementOf(conv->getOperand(0)), target);
}

class WinogradConv : public TypedAlgorithm<winograd::Knobs, Kernel> {
public:
  explicit WinogradConv(Dot dot) : dot_(dot), name_(nameWith("winograd", dot)) {}

protected:
  StringRef name() const override { return name_; }
  bool isForBytes() const override { return dot_ != Dot::None; }

  virtual Plan planOf(Operation *conv, const Target &target, const Knobs &knobs) const {
    return {conv, target, knobs};
  }

  /// By default. One row tile would wait for L2 at every step.
  virtual int64_t shortestOpenBand() const { return 2; }

  bool isAccurate(Workload workload) const {
    if (!isForBytes())
      return !isExact(workload.op);
    return costOf(dot_, workload.target, hasUnsignedInput(workload.op)) &&
           sumsFit(workload.op, winogradSumBits(2));
  }

  bool applies(Workload workload) const override {
    auto conv = dyn_cast<ConvOp>(workload.op);
    auto isOne = [](int64_t value) { return value == 1; };
    return conv && conv.getGroups() == 1 && packableWeight(conv) && isAccurate(workload) &&
           shapeOf(conv.getWeight()).drop_front(2) == ArrayRef<Extent>{3, 3} &&
           llvm::all_of(conv.getStrides(), isOne) && llvm::all_of(conv.getDilations(), isOne);
  }

  Space space(Workload workload) const override {
    ArrayRef<Extent> output = shapeOf(workload.op->getResult(0));
    Extent vectors = ceilDiv(output[1], workload.target.lanes);
    return {.tile = {2, 4},
            .rows = allUpTo(workload.target.registers / 2 - 1),
            .vectors = allUpTo(minimum(vectors, 4)),
            .unroll = {2, 4, 8},
            .band =
                countsUpTo(hasOpenSizes(workload.op) ? mostTilesInOpenBand : ceilDiv(output[2], 2)),
            .columnBlocks = countsUpTo(vectors),
            .prefetch = {0, 1},
            .channelBlock = {0, 16, 32, 64}};
  }

  Error check(Workload workload, const Knobs &knobs) const override {
    if (knobs.tile == 3)
      return fail(Fault::IllegalSchedule, "a Winograd tile is 2 or 4, not 3");
    if (isForBytes() && !sumsFit(workload.op, winogradSumBits(knobs.tile)))
      return fail(Fault::IllegalSchedule,
                  "with these weights a tile of 4 could overflow; 2 cannot");
    return Error::success();
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space all = space(workload);
    if (hasOpenSizes(workload.op)) {
      all.rows = allUpTo(std::min(all.rows.back(), tallestOpenTile));
      all.columnBlocks = {1};
      std::erase_if(all.band, [&](int64_t band) { return band < shortestOpenBand(); });
    }
    // As in a GEMM, separate integer additions allow only a short round. They also leave few
    // registers for rows, and a wide, low tile reads its filters several times.
    if (isForBytes() && !hasVnni(workload.target)) {
      all.unroll.resize(1);
      all.vectors = allUpTo(std::min<int64_t>(all.vectors.back(), 2));
    }
    Cheapest cheapest(*this, workload);
    for (int64_t tile : all.tile) {
      for (int64_t vectors : all.vectors) {
        MicroKernel micro{multiplyAddOf(workload.op, workload.target), all.rows.back(), vectors};
        for (int64_t band : all.band)
          for (int64_t columnBlocks : all.columnBlocks)
            cheapest.offer({.tile = tile,
                            .rows = micro.mostRows(workload.target),
                            .vectors = vectors,
                            .unroll = all.unroll.back(),
                            .band = band,
                            .columnBlocks = columnBlocks,
                            .prefetch = 1});
      }
    }
    // With open sizes fetching is a loop of its own, which only weights beyond L2 repay.
    Knobs knobs = cheapest.best();
    Plan plan = planOf(workload.op, workload.target, knobs);
    if (plan.isOpen && plan.weightBytes() <= workload.target.l2Bytes)
      knobs.prefetch = 0;
    return knobs;
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const Target &target = workload.target;
    Plan plan = planOf(workload.op, target, knobs);
    if (!plan.isOpen)
      return estimateOf(target, plan);
    Estimate largest;
    Time time = timeOverSizes(workload.op, [&](ArrayRef<Extent> result) {
      largest = estimateOf(target, asColumnOfPatches(plan, target, result));
      plan.resize(result);
      if (!plan.isOnline || plan.directSaving() <= 0)
        return largest.time;
      double multiplyAdds = real(productOf(result) * 9 * plan.inChannels / target.lanes);
      return Time{.compute = multiplyAdds * plan.multiplyAdd.cycles / real(target.threads),
                  .memory = largest.time.memory,
                  .launch = largest.time.launch};
    });
    largest.time = time;
    // Any tile may be needed, however few the patches were.
    largest.registers =
        MicroKernel{plan.multiplyAdd, knobs.rows, plan.panelWidth / target.lanes}.registers(target);
    return largest;
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    Plan plan(workload.op, workload.target, knobs);
    return {.result = channelBlocked(shapeOf(workload.op->getResult(0)), knobs.channelBlock,
                                     workload.target),
            .packing = isForBytes() ? Packing(DotPacking{dot_, plan.panelWidth,
                                                         workload.target.lanes, 1, plan.inChannels})
                                    : WinogradPacking{plan.panelWidth, knobs.tile}};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    Plan plan = planOf(kernel.op, kernel.target, knobs);
    (plan.isOpen ? generateOpen : generateFixed)(kernel, plan);
  }

private:
  Dot dot_;
  std::string name_;
};

class WinogradOnline : public WinogradConv {
public:
  WinogradOnline() : WinogradConv(Dot::None) {}

private:
  StringRef name() const override { return "winograd_online"; }

  bool applies(Workload workload) const override {
    return WinogradConv::applies(workload) && hasOpenSizes(workload.op);
  }

  /// Each band transforms the filters again, which costs more than its data leaving L2.
  int64_t shortestOpenBand() const override { return 6; }

  Plan planOf(Operation *conv, const Target &target, const Knobs &knobs) const override {
    Plan plan(conv, target, knobs);
    plan.isOnline = true;
    return plan;
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    LayoutPreferences preferred = WinogradConv::preferences(workload, knobs);
    preferred.packing = PanelPacking{planOf(workload.op, workload.target, knobs).panelWidth};
    return preferred;
  }
};

class WinogradLine : public WinogradConv {
public:
  WinogradLine() : WinogradConv(Dot::None) {}

private:
  StringRef name() const override { return "winograd_1d"; }

  bool applies(Workload workload) const override {
    // A band stages whole stretches of interleaved patches, which a wide dilation makes too long.
    constexpr int64_t widestDilation = 32;
    auto conv = dyn_cast<ConvOp>(workload.op);
    if (!conv || rankOf(conv) != 3 || conv.getGroups() != 1 || !hasOpenSizes(conv) ||
        !constantWeight(conv) || isExact(conv))
      return false;
    int64_t stride = conv.getStrides()[0];
    return shapeOf(conv.getWeight())[2] > stride &&
           conv.getDilations()[0] <= (stride == 1 ? widestDilation : 1);
  }

  Space space(Workload workload) const override {
    Space space = WinogradConv::space(workload);
    auto tiles = llvm::seq_inclusive(TapGroups::smallestTile, TapGroups::largestTile);
    space.tile = {tiles.begin(), tiles.end()};
    return space;
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    generateLine(kernel, Plan(kernel.op, kernel.target, knobs));
  }
};

} // namespace

Plan::Plan(Operation *conv, const Target &target, const Knobs<int64_t> &knobs)
    : multiplyAdd(multiplyAddOf(conv, target)), knobs(knobs), isOpen(hasOpenSizes(conv)),
      isLine(rankOf(conv->getResult(0)) == 3), dilation(cast<ConvOp>(conv).getDilations().back()) {
  ArrayRef<Extent> output = shapeOf(conv->getResult(0));
  resize(output);
  inChannels = shapeOf(conv->getOperand(0))[1].fixed();
  outChannels = output[1].fixed();
  if (isLine)
    inChannels *= TapGroups(cast<ConvOp>(conv), knobs.tile).count();
  panelWidth = std::min(knobs.vectors * target.lanes, roundUp(outChannels, target.lanes));
  bands = Chunks::even(ceilDiv(height, knobs.tile), knobs.band);
  panels = Chunks::fixed(outChannels, panelWidth);
  columnBlocks = std::min(knobs.columnBlocks, panels.count().fixed());
  patches = isOpen ? knobs.band * knobs.rows : bands.largest() * patchesAcross.fixed();
}

void Plan::resize(ArrayRef<Extent> result) {
  images = result[0];
  height = isLine ? 1 : result[2];
  width = result.back();
  patchesAcross = ceilDiv(width, knobs.tile * dilation) * dilation;
}

int64_t Plan::weightBytes() const {
  constexpr int64_t taps = 9;
  int64_t filterBytes = isInteger() ? taps : (isOnline ? taps : positions()) * floatBytes;
  return filterBytes * inChannels * panels.count().fixed() * panelWidth;
}

int64_t Plan::channelsInBlock() const {
  // Enough to repay loading and storing the sums, and few enough to stay in L2.
  constexpr int64_t most = 64;
  int64_t channels = std::min(inChannels, most);
  while (inChannels % channels != 0)
    --channels;
  return channels;
}

OpenBlocks::OpenBlocks(const Plan &plan, const Target &target, Extent threads) {
  Extent rowTiles = ceilDiv(plan.allPatches(), plan.knobs.rows);
  Extent fewest = ceilDiv(rowTiles, plan.knobs.band);
  // Threads that share a band each transform it, and those that do not each read all the weights.
  bool areWeightsLarge = plan.weightBytes() > target.l2Bytes;
  Extent sharers = threads / maximum(areWeightsLarge ? fewest : rowTiles, 1);
  columnBlocks = minimum(maximum(sharers, plan.columnBlocks), plan.panels.count());
  // As many bands for one thread as for another.
  bands = maximum(minimum(roundUp(fewest, maximum(threads / columnBlocks, 1)), rowTiles), 1);
}

} // namespace winograd

const CpuAlgorithm &winogradConv(Dot dot) { return instanceFor<winograd::WinogradConv>(dot); }

const CpuAlgorithm &winogradOnline() {
  static const winograd::WinogradOnline algorithm;
  return algorithm;
}

const CpuAlgorithm &winogradLine() {
  static const winograd::WinogradLine algorithm;
  return algorithm;
}

} // namespace tenon
