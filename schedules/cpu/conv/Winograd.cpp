// Where Winograd's algorithms apply, and their spaces and defaults. WinogradBand.cpp generates them
// for fixed sizes, WinogradOpenBand.cpp for open ones, and WinogradLine.cpp in one dimension.
#include "schedules/cpu/conv/Winograd.h"

#include "ir/Exactness.h"
#include "ir/weights/WeightBounds.h"
#include "schedules/Window.h"
#include "schedules/cpu/conv/OpenBands.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/emit/RegisterBudget.h"

namespace tenon {
namespace winograd {
namespace {

/// With open sizes there is code for a register tile of each height, so by default it is no taller.
constexpr int64_t tallestOpenTile = 8;

constexpr int64_t mostTilesInOpenBand = 32;

/// Whether some windows of `conv` overlap, which is where the saving comes from.
bool hasOverlappingWindows(Operation *conv) {
  Window window(conv);
  return llvm::any_of(llvm::zip(window.extents, window.strides),
                      [](auto axis) { return std::get<0>(axis) > std::get<1>(axis); });
}

bool isPlainThreeByThree(Operation *conv) {
  Window window(conv);
  return window.extents.equals({3, 3}) && window.strides.equals({1, 1});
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

  bool suitsFilters(Workload workload) const {
    auto conv = dyn_cast<ConvOp>(workload.op);
    return conv && conv.getGroups() == 1 && packableWeight(conv) && isAccurate(workload) &&
           hasOverlappingWindows(conv);
  }

  bool applies(Workload workload) const override {
    return suitsFilters(workload) && Window(workload.op).dilations.equals({1, 1}) &&
           (!isForBytes() || isPlainThreeByThree(workload.op));
  }

  Space space(Workload workload) const override {
    ArrayRef<Extent> output = shapeOf(workload.op->getResult(0));
    Extent vectors = ceilDiv(output[1], workload.target.lanes);
    bool isNumbered = numbersPatches(workload.op);
    KnobValues columns{0};
    if (!isNumbered)
      llvm::append_range(columns, countsUpTo(ceilDiv(output[3], 2)));
    return {.tile = isForBytes() ? KnobValues{2, 4} : KnobValues{2, 3, 4},
            .rows = allUpTo(workload.target.registers / 2 - 1),
            .vectors = allUpTo(minimum(vectors, 4)),
            .unroll = {2, 4, 8},
            .band = countsUpTo(isNumbered ? mostTilesInOpenBand : ceilDiv(output[2], 2)),
            .columns = columns,
            .columnBlocks = countsUpTo(vectors),
            .prefetch = {0, 1},
            .channelBlock = {0, 16, 32, 64}};
  }

  void fillOptional(Workload, Knobs &knobs) const override {
    if (knobs.columns == unsetKnob)
      knobs.columns = 0;
  }

  Error check(Workload workload, const Knobs &knobs) const override {
    if (isForBytes() && knobs.tile == 3)
      return fail(Fault::IllegalSchedule, "a Winograd tile for integers is 2 or 4, not 3");
    if (isForBytes() && !sumsFit(workload.op, winogradSumBits(knobs.tile)))
      return fail(Fault::IllegalSchedule,
                  "with these weights a tile of 4 could overflow; 2 cannot");
    return Error::success();
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space all = space(workload);
    if (numbersPatches(workload.op)) {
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
        int64_t rows = mostDefaultRows(micro, workload.target);
        for (int64_t band : all.band) {
          for (int64_t columnBlocks : all.columnBlocks) {
            Knobs knobs{.tile = tile,
                        .rows = rows,
                        .vectors = vectors,
                        .unroll = all.unroll.back(),
                        .band = band,
                        .columnBlocks = columnBlocks,
                        .prefetch = 1};
            cheapest.offer(knobs);
            // With few input channels, a strip of one register tile stays in L1.
            knobs.columns = rows % band == 0 ? std::min(rows / band, all.columns.back()) : 0;
            if (knobs.columns > 0 &&
                staysInL1(planOf(workload.op, workload.target, knobs), workload.target))
              cheapest.offer(knobs);
          }
        }
      }
    }
    // Weights that stay in L2 need no fetching. With open sizes that is a loop of its own, and
    // dear.
    Knobs knobs = cheapest.best();
    int64_t nearBytes = workload.target.l2Bytes / (hasOpenSizes(workload.op) ? 1 : 4);
    if (!isForBytes() || hasOpenSizes(workload.op))
      knobs.prefetch = planOf(workload.op, workload.target, knobs).weightBytes() > nearBytes;
    return knobs;
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    return estimateOf(workload, planOf(workload.op, workload.target, knobs));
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
    (plan.isNumbered ? generateOpen : generateFixed)(kernel, plan);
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
    return WinogradConv::applies(workload) && hasOpenSizes(workload.op) &&
           isPlainThreeByThree(workload.op);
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
    if (!suitsFilters(workload) || rankOf(workload.op->getResult(0)) != 3)
      return false;
    // Shorter sums, such as a first layer's over sound, do not repay the transforms.
    constexpr int64_t fewestTerms = 16;
    Window window(workload.op);
    return (hasOpenSizes(workload.op) ||
            countOf(shapeOf(workload.op->getOperand(1)).drop_front()) >= fewestTerms) &&
           window.dilations[0] <= (window.strides[0] == 1 ? widestDilation : 1);
  }

  Space space(Workload workload) const override {
    Space space = WinogradConv::space(workload);
    space.tile = {4, 5, 6, 7};
    return space;
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    generateLine(kernel, Plan(kernel.op, kernel.target, knobs));
  }
};

} // namespace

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
