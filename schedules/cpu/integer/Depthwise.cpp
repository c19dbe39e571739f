#include "schedules/cpu/integer/Depthwise.h"

#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/integer/IntegerGemm.h"
#include "schedules/cpu/window/WindowLoops.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

/// The weights of a larger window would not stay in registers, and its code would be long.
constexpr int64_t mostTaps = 128;

class Depthwise : public TypedAlgorithm<DepthwiseKnobs, Kernel> {
public:
  explicit Depthwise(Dot dot) : dot_(dot), name_(nameWith("window", dot)) {}

private:
  StringRef name() const override { return name_; }
  bool isForBytes() const override { return true; }

  bool applies(Workload workload) const override {
    Operation *op = workload.op;
    DotFormat format = formatOf(dot_);
    // It cannot use a dot product that takes two rows at once, or one that needs a residual.
    return format.rows == 1 && !format.isBounded && isDepthwise(op) && canUse(workload, dot_) &&
           isFixed(shapeOf(op->getOperand(1))) && Window(op).taps() <= mostTaps;
  }

  Space space(Workload workload) const override {
    Extent rows = productOf(outputRowsOf(workload.op));
    return {.band = countsUpTo(rows.isOpen() ? 64 : rows),
            .unroll = {1, 2, 4},
            .rowBlocks = countsUpTo(rows),
            .channelBlocks = countsUpTo(channelGroupsOf(workload).count())};
  }

  /// The bytes of the input that one more row of the output reads.
  static int64_t rowBytesOf(Operation *op) {
    Window window(op);
    Extent bytes = window.input.back() * shapeOf(op->getOperand(0))[1];
    return std::max<int64_t>(bytes.typical(), 1) * llvm::product_of(window.strides.drop_back());
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space all = space(workload);
    // A band this small stays in L1 while the groups of channels that share its lines go through
    // it.
    int64_t band = workload.target.l1Bytes / 4 / rowBytesOf(workload.op);
    Knobs knobs{.band = std::clamp<int64_t>(band, 1, all.band.back()),
                .unroll = 1,
                .rowBlocks = 1,
                .channelBlocks = 1};
    int64_t tasks = tasksFor(workload.target, estimate(workload, knobs).time.cycles());
    // Each block of rows stages the weights again, which a small image does not repay.
    constexpr int64_t smallImage = 256;
    if (isSurelyAtMost(productOf(outputRowsOf(workload.op)) *
                           shapeOf(workload.op->getResult(0)).back(),
                       smallImage)) {
      knobs.channelBlocks = std::min(tasks, all.channelBlocks.back());
      return knobs;
    }
    knobs.rowBlocks = std::min(tasks, all.rowBlocks.back());
    knobs.channelBlocks = std::min(tasks / knobs.rowBlocks, all.channelBlocks.back());
    return knobs;
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const Target &target = workload.target;
    Window window(workload.op);
    DotCost cost = unwrap(costOf(dot_, target, hasUnsignedInput(workload.op)));
    int64_t words = window.extents.back() * ceilDiv(window.tapRows(), formatOf(dot_).depth);
    int64_t loads = newColumnsOf(window) * window.tapRows();
    // A value is widened, shifted and joined to its word.
    double perValue = 2.5 / target.machine.simpleOpsPerCycle;
    double pixel = real(words) * cost.cycles + real(loads) * perValue + epilogueCycles(workload);
    double row = real(window.output.back()) * pixel + target.machine.loopExitCycles;
    double staging = real(knobs.rowBlocks * window.taps()) * perValue;
    Extent channels = shapeOf(workload.op->getResult(0))[1];
    TaskCycles work{.compute = real(ceilDiv(channels, target.lanes)) *
                               (real(productOf(outputRowsOf(workload.op))) * row + staging)};
    int64_t tasks = knobs.rowBlocks * knobs.channelBlocks;
    return {.time = elapsedTime(target, work, tasks),
            .tasks = tasks,
            // The words of a larger window come from the stack, at no great cost.
            .registers = std::min(2 * words + cost.temporaries + 2, target.registers),
            .unrolled = (words + loads) * knobs.unroll,
            .loadsPerStep = real(loads) / real(words),
            .usefulShare = real(channels) / real(roundUp(channels, target.lanes)),
            .innerBytes = knobs.band * rowBytesOf(workload.op)};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &) const override {
    Operation *op = workload.op;
    auto channelsLast = [&](Value tensor) {
      return channelBlocked(shapeOf(tensor), 0, workload.target);
    };
    LayoutPreferences preferred{.result = channelsLast(op->getResult(0)),
                                .input = channelsLast(op->getOperand(0))};
    if (packableWeight(op))
      preferred.packing = PanelPacking{workload.target.lanes, 1, {Storage::Int8}};
    return preferred;
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    generateDepthwise(kernel, dot_, knobs);
  }

  Dot dot_;
  std::string name_;
};

} // namespace

const CpuAlgorithm &integerDepthwise(Dot dot) { return instanceFor<Depthwise>(dot); }

} // namespace tenon
