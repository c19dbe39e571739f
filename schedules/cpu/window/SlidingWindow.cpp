// Pools and depthwise convolutions, with vectors along the channels. The taps of a window's row are
// unrolled, and those in the padding left out, so this suits small windows on many channels.
//
//   for each output row of this task:
//     for each run of `columns` pixels:          (a run that meets the padding has code of its own)
//       for each vector of channels of this task:
//         for each row of the window that is inside the input:
//           for each input column:  load once, and combine into each pixel whose window holds it
//         epilogue
//
// With an open width there is code for each length of run instead, and it tests the few input
// columns at the run's ends that may lie in the padding.
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/window/WindowLoops.h"
#include "schedules/emit/RegisterBudget.h"
#include "schedules/emit/TileLoop.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Bytes.h"
#include "schedules/model/Costs.h"
#include "schedules/model/Shares.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tenon {
namespace {

template <typename T>
struct SlidingWindowKnobs {
  T columns;       ///< output pixels in a register tile
  T rowBlocks;     ///< tasks along the batch and the output's rows, unless a size is open
  T channelBlocks; ///< tasks along the channels
  T prefetch;      ///< whether to fetch the next output row's input ahead
  T channelBlock;  ///< the channels in a block of the preferred layouts; 0 for channels last

  void forEach(auto &&knob) {
    knob("columns", columns);
    knob("row_blocks", rowBlocks);
    knob("channel_blocks", channelBlocks);
    knob("prefetch", prefetch);
    knob("channel_block", channelBlock);
  }
};

/// Beside the accumulators, a register tile needs one vector for the input and one for a weight.
constexpr int64_t temporaries = 2;

/// The longest run that an open width may have: each shorter one needs code too.
constexpr int64_t longestOpenRun = 14;

/// Emits the register tiles of one output row.
class RowEmitter {
public:
  /// `row` is the image, and the output position but for its last dimension.
  RowEmitter(Kernel &kernel, const Point &row)
      : kernel_(kernel), window_(kernel.op), isPool_(isa<PoolOp>(kernel.op)),
        lanes_(kernel.target.lanes), row_(row) {
    for (size_t d = 0; d + 1 < window_.output.size(); ++d) {
      corners_.push_back(cornerOf(window_, d, row[d + 1]));
      taps_.push_back(tapsInside(kernel, window_, d, corners_[d], window_.extents[d]));
    }
  }

  /// If the width is fixed and the start of `run` is not a constant, it meets no padding.
  void emitTile(const Chunk &run, const Panel &channels) const {
    const Buffer &input = kernel_.arguments[0];
    Expr identity = identityOf(kernel_.builder, kernel_.location, combinerOf(kernel_.op),
                               kernel_.vectorOf(input.element(), lanes_));
    Values accumulators =
        combineRows(input.fixed(0, row_[0]), 0, 0, run, channels, Values(run.size, identity));
    Point point{row_[0], channels.start};
    point.append(row_.begin() + 1, row_.end());
    point.push_back(run.start);
    kernel_.epilogue().store(accumulators, point, std::ssize(point) - 1,
                             Lanes::upTo(1, channels.size, lanes_));
  }

  /// Fetches input that the tile below this one will be the first to read. In an image with
  /// channels last that is one stretch of memory for a whole run, and each vector of channels
  /// fetches a share.
  void prefetch(const Chunk &run, const Panel &channels) const {
    Buffer image = kernel_.arguments[0].fixed(0, row_[0]);
    if (taps_.size() != 1 || image.layout().runAlong(0) != image.extent(0))
      return;
    int64_t share = run.size * window_.strides[1] * lanes_;
    int64_t perLine = cacheLineBytes / bytesOf(image.element());
    Index lastRow = corners_[0] + (window_.extents[0] - 1) * window_.dilations[0];
    for (int64_t row = 1; row <= std::min(window_.strides[0], window_.extents[0]); ++row)
      for (int64_t fetched = 0; fetched < share; fetched += perLine)
        image.prefetch({0, lastRow + row, run.start * window_.strides[1]},
                       channels.number * share + fetched);
  }

private:
  /// Loops over the window along dimension `d` and those after it. `outerTap` counts the taps along
  /// those before, in row-major order.
  Values combineRows(const Buffer &input, size_t d, const Index &outerTap, const Chunk &run,
                     const Panel &channels, const Values &accumulators) const {
    Index firstTap = outerTap * window_.extents[d];
    if (d == taps_.size() && sumsRowsApart(kernel_.op))
      return plusRowSums(input, firstTap, run, channels, accumulators);
    if (d == taps_.size())
      return combineColumns(input, firstTap, run, channels, accumulators);
    return kernel_.loop(taps_[d], accumulators, [&](const Index &tap, const Values &before) {
      return combineRows(input.fixed(1, corners_[d] + tap * window_.dilations[d]), d + 1,
                         firstTap + tap, run, channels, before);
    });
  }

  Values plusRowSums(const Buffer &inputRow, const Index &firstTap, const Chunk &run,
                     const Panel &channels, Values totals) const {
    Values zeros(totals.size(), totals.front().like(0));
    Values sums = combineColumns(inputRow, firstTap, run, channels, zeros);
    for (auto [total, sum] : llvm::zip_equal(totals, sums))
      total = total + sum;
    return totals;
  }

  /// `inputRow` is [channels, columns].
  Values combineColumns(const Buffer &inputRow, const Index &firstTap, const Chunk &run,
                        const Panel &channels, Values accumulators) const {
    struct Use {
      int64_t pixel, tap;
    };
    Values weights;
    std::map<int64_t, SmallVector<Use>> usesByColumn;
    for (int64_t tap = 0; tap < window_.extents.back(); ++tap) {
      if (!isPool_)
        weights.push_back(kernel_.splat(weightOf(firstTap + tap, channels), lanes_));
      for (int64_t pixel = 0; pixel < run.size; ++pixel)
        usesByColumn[window_.columnOf(pixel, tap)].push_back({pixel, tap});
    }
    for (const auto &[offset, uses] : usesByColumn) {
      Index column = run.start * window_.strides.back() + offset;
      accumulators = unlessPadding(column, std::move(accumulators), [&](Values combined) {
        Expr x = inputRow.load({channels.start, column}, Lanes::upTo(0, channels.size, lanes_));
        x = kernel_.splat(x, lanes_);
        for (auto [pixel, tap] : uses)
          combined[pixel] = isPool_ ? vectorCombine(combinerOf(kernel_.op), x, combined[pixel])
                                    : multiplyAdd(x, weights[tap], combined[pixel]);
        return combined;
      });
    }
    return accumulators;
  }

  /// `combine` of the accumulators, or those as they are if input column `column` is padding.
  Values unlessPadding(const Index &column, Values accumulators,
                       function_ref<Values(Values)> combine) const {
    Extent width = window_.input.back();
    if (!window_.hasOpenWidth()) {
      bool isPadding = column.isConstant() && (column.constant < 0 || column.constant >= width);
      return isPadding ? accumulators : combine(std::move(accumulators));
    }
    if (isSurelyAtMost(0, column.low()) && isSurelyBelow(column.high(), width))
      return combine(std::move(accumulators));
    Expr position = kernel_.value(column), bound = kernel_.value(width);
    Value isInside = mlir::arith::CmpIOp::create(kernel_.builder, kernel_.location,
                                                 mlir::arith::CmpIPredicate::ult, position, bound);
    SmallVector<Value> before(accumulators.begin(), accumulators.end());
    auto branch = mlir::scf::IfOp::create(kernel_.builder, kernel_.location,
                                          ValueRange(before).getTypes(), isInside, true);
    OpBuilder::InsertionGuard guard(kernel_.builder);
    kernel_.builder.setInsertionPointToStart(branch.elseBlock());
    mlir::scf::YieldOp::create(kernel_.builder, kernel_.location, before);
    kernel_.builder.setInsertionPointToStart(branch.thenBlock());
    Values after = combine(std::move(accumulators));
    mlir::scf::YieldOp::create(kernel_.builder, kernel_.location,
                               SmallVector<Value>(after.begin(), after.end()));
    return Values(llvm::map_range(branch.getResults(), [&](Value it) { return kernel_.expr(it); }));
  }

  Expr weightOf(const Index &tap, const Panel &channels) const {
    const Buffer &weight = kernel_.arguments[1];
    if (!kernel_.op->getOperand(1).getDefiningOp<PackedOp>())
      return weight.viewed(weightMatrix(kernel_.op, weight.layout()))
          .load({0, tap, channels.start}, Lanes::upTo(2, channels.size, lanes_));
    Extent panels = ceilDiv(kernel_.arguments[0].extent(1), lanes_);
    return weight.viewed(Layout::plain({panels, window_.taps(), lanes_}))
        .load({channels.number, tap, 0}, {2, lanes_, lanes_});
  }

  Kernel &kernel_;
  Window window_;
  bool isPool_;
  int64_t lanes_;
  Point row_;
  Point corners_;              ///< along each dimension but the last
  SmallVector<Range, 2> taps_; ///< likewise, those inside the input
};

bool isOpen(Workload workload) { return !isFixed(shapeOf(workload.op->getResult(0))); }

Extent channelVectorsOf(Workload workload) {
  return ceilDiv(shapeOf(workload.op->getResult(0))[1], workload.target.lanes);
}

int64_t unrolledOf(const Window &window, int64_t columns) {
  Chunks runs = Chunks::even(window.output.back(), columns);
  int64_t longest = runs.largest();
  int64_t pixels = window.hasOpenWidth() ? longest * (longest + 1) / 2
                                         : longest * std::ssize(stretchesOf(window, runs));
  return pixels * window.extents.back();
}

/// As many as leave registers for a row of weights, and fewer if the code would be too long.
int64_t defaultColumns(const Window &window, const Target &target) {
  constexpr int64_t mostWeightsKept = 5, spareForEpilogue = 2, ofOpenWidth = 8;
  int64_t weights = std::min<int64_t>(window.extents.back(), mostWeightsKept);
  int64_t room =
      target.registers - spareRegisters(target) - temporaries - spareForEpilogue - weights;
  if (window.hasOpenWidth())
    room = std::min(room, ofOpenWidth);
  int64_t columns = std::clamp<int64_t>(room, 1, window.output.back().highest());
  while (columns > 1 && unrolledOf(window, columns) > mostUnrolled)
    --columns;
  return columns;
}

/// The hardware's prefetcher keeps up with windows that take one new row at a time, and with an
/// input that is still in the cache. An open one may be of any size, and a small one loses little.
bool repaysPrefetching(Workload workload) {
  constexpr int64_t cachedInL2s = 4;
  return Window(workload.op).strides[0] > 1 &&
         bytesOf(workload.op->getOperand(0)).highest() > cachedInL2s * workload.target.l2Bytes;
}

class SlidingWindow : public TypedAlgorithm<SlidingWindowKnobs, Kernel> {
  StringRef name() const override { return "window"; }

  bool applies(Workload workload) const override {
    return isa<PoolOp>(workload.op) || (isDepthwise(workload.op) && hasFixedWindow(workload.op) &&
                                        elementOf(workload.op->getOperand(0)).isF32());
  }

  Space space(Workload workload) const override {
    Window window(workload.op);
    int64_t mostColumns = workload.target.registers - temporaries;
    if (window.hasOpenWidth())
      mostColumns = std::min(mostColumns, longestOpenRun);
    return {.columns = allUpTo(window.output.back(), mostColumns),
            .rowBlocks = countsUpTo(isOpen(workload) ? 1 : countOf(outputRowsOf(workload.op))),
            .channelBlocks = countsUpTo(channelVectorsOf(workload)),
            .prefetch = {0, 1},
            .channelBlock = {0, 16, 32, 64}};
  }

  Knobs defaultKnobs(Workload workload) const override {
    Knobs knobs{.columns = defaultColumns(Window(workload.op), workload.target),
                .rowBlocks = 1,
                .channelBlocks = 1,
                .prefetch = repaysPrefetching(workload),
                .channelBlock = 0};
    if (isOpen(workload))
      return knobs;
    int64_t tasks = tasksFor(workload.target, estimate(workload, knobs).time.cycles());
    Cut cut = cutByRows(workload.target, tasks, countOf(outputRowsOf(workload.op)),
                        channelVectorsOf(workload).fixed());
    knobs.rowBlocks = cut.rowBlocks;
    knobs.channelBlocks = cut.columnBlocks;
    return knobs;
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const MachineModel &machine = workload.target.machine;
    Window window(workload.op);
    Value input = workload.op->getOperand(0);
    Extent channels = shapeOf(input)[1];
    Chunks runs = Chunks::even(plannedOf(window.output.back()), knobs.columns);
    int64_t columns = runs.largest(), taps = window.extents.back();
    int64_t windowRows = window.tapRows();

    // For one row of the window in one register tile.
    int64_t combines = columns * taps;
    int64_t loads = std::min(combines, columns * window.strides.back() + taps) + taps;
    double rowCycles =
        std::max({real(combines * operationsPerTap(workload.op)) / machine.fmasPerCycle,
                  real(loads) / machine.loadsPerCycle, real(taps) * machine.fmaLatency});
    double tileCycles = rowCycles * real(windowRows) + real(columns) * epilogueCycles(workload);
    double tiles =
        real(productOf(outputRowsOf(workload.op)) * runs.count() * channelVectorsOf(workload)) *
        (real(window.output.back()) / real(runs.extent));

    TaskCycles work{.compute = tiles * tileCycles,
                    .cache = relayoutCycles(workload, VectorsAlong::Channels)};
    work.unevenness =
        unevennessOf(workload.target, productOf(outputRowsOf(workload.op)), knobs.rowBlocks) *
        unevennessOf(workload.target, channelVectorsOf(workload), knobs.channelBlocks);
    int64_t tasks = isOpen(workload) ? tasksFor(workload.target, work.compute)
                                     : knobs.rowBlocks * knobs.channelBlocks;
    return {.time = elapsedTime(workload.target, work, tasks),
            .tasks = tasks,
            .registers = columns + temporaries,
            .unrolled = unrolledOf(window, knobs.columns),
            .loadsPerStep = real(loads) / real(combines),
            .usefulShare = real(plannedOf(channels)) /
                           real(roundUp(plannedOf(channels), workload.target.lanes)),
            .outerBytes = (window.input.back() * windowRows * channels).typical() *
                          bytesOf(elementOf(input)) / knobs.channelBlocks};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    Operation *op = workload.op;
    auto blocked = [&](Value tensor) {
      return channelBlocked(shapeOf(tensor), knobs.channelBlock, workload.target);
    };
    LayoutPreferences preferred{.result = blocked(op->getResult(0)),
                                .input = blocked(op->getOperand(0))};
    if (constantWeight(op))
      preferred.packing = PanelPacking{workload.target.lanes};
    return preferred;
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    Window window(kernel.op);
    Shape rows = outputRowsOf(kernel.op);
    Chunks runs = Chunks::even(window.output.back(), knobs.columns);
    Chunks vectors = Chunks::fixed(kernel.arguments[0].extent(1), kernel.target.lanes);

    // With open sizes, the rows are cut across too if they are fewer than the tasks.
    Extent rowBlocks = knobs.rowBlocks, runBlocks = 1;
    if (!kernel.symbols.empty()) {
      Extent tasks = ceilDiv(unwrap(kernel.mostTasks), knobs.channelBlocks);
      rowBlocks = maximum(minimum(tasks, productOf(rows)), 1);
      runBlocks = maximum(tasks / rowBlocks, 1);
    }
    Point task = kernel.task({rowBlocks, runBlocks, knobs.channelBlocks});
    Range taskVectors = kernel.share(task[2], knobs.channelBlocks, vectors.count());
    Range taskRuns = kernel.share(task[1], runBlocks, runs.count());
    Range taskRows = kernel.share(task[0], rowBlocks, productOf(rows));
    kernel.loop(taskRows, [&](const Index &row) {
      RowEmitter emitter(kernel, kernel.split(row, rows));
      for (Stretch stretch : stretchesOf(window, runs)) {
        Range own{kernel.max(taskRuns.begin, stretch.first),
                  kernel.min(taskRuns.end, stretch.first + stretch.count)};
        kernel.loop(runs, own, [&](const Chunk &run) {
          forEachPanel(kernel, vectors, taskVectors, [&](const Panel &channels) {
            if (knobs.prefetch)
              emitter.prefetch(run, channels);
            emitter.emitTile(run, channels);
          });
        });
      }
    });
  }
};

} // namespace

const CpuAlgorithm &slidingWindow() {
  static const SlidingWindow algorithm;
  return algorithm;
}

} // namespace tenon
