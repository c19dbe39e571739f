// Pooling and depthwise convolution, with vectors along the channels.
//
//   for output row of this tile:
//     for run of `columns` pixels:         (a run that meets the padding has code of its own)
//       for vector of channels:
//         for window row inside the input:
//           for input column:  load once, and add to each pixel whose window holds it
//         epilogue
#include "schedules/Description.h"
#include "schedules/Window.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

class WindowEmitter {
public:
  WindowEmitter(Kernel &kernel, const Point &row)
      : kernel_(kernel), window_(kernel.op), pool_(dyn_cast<PoolOp>(kernel.op)), row_(row) {
    // The taps that fall inside the input, along each dimension but the last.
    for (size_t d = 0; d + 1 < window_.output.size(); ++d) {
      Index corner = row[d + 1] * window_.strides[d] - window_.pads[d];
      auto tapsBefore = [&](int64_t position) {
        int64_t dilation = window_.dilations[d];
        return kernel.divide(kernel.max(Index(position) - corner, 0) + (dilation - 1), dilation)
            .first;
      };
      corners_.push_back(corner);
      taps_.push_back(
          {tapsBefore(0), kernel.min(tapsBefore(window_.input[d]), window_.extents[d])});
    }
  }

  /// One run of pixels. If its start is not a constant, it meets no padding.
  void emit(const Chunk &run, const Chunk &channels) {
    const Buffer &input = kernel_.arguments[0];
    int64_t lanes = kernel_.target.lanes;
    Expr identity =
        identityOf(kernel_.builder, kernel_.location, pool_ ? pool_.getCombiner() : Combiner::Sum,
                   kernel_.vectorOf(input.element(), lanes));
    Values sums =
        emitRows(input.fixed(0, row_[0]), 0, 0, run, channels, Values(run.size, identity));
    Point point{row_[0], channels.start};
    point.append(row_.begin() + 1, row_.end());
    point.push_back(run.start);
    kernel_.epilogue().store(sums, point, std::ssize(point) - 1, {1, channels.size, lanes});
  }

  /// The vectors of a run between them fetch what the same run of the next row will be first to
  /// read, where that is one stretch of memory.
  void prefetch(const Chunk &run, const Chunk &channels) const {
    Buffer image = kernel_.arguments[0].fixed(0, row_[0]);
    if (taps_.size() != 1 || image.layout().runAlong(0) != image.extent(0))
      return;
    int64_t share = run.size * window_.strides[1] * kernel_.target.lanes;
    Index lastRow = corners_[0] + (window_.extents[0] - 1) * window_.dilations[0];
    for (int64_t row = 1; row <= std::min(window_.strides[0], window_.extents[0]); ++row)
      for (int64_t fetched = 0; fetched < share; fetched += 64 / bytesOf(image.element()))
        image.prefetch({0, lastRow + row, run.start * window_.strides[1]},
                       channels.number * share + fetched);
  }

private:
  Values emitRows(const Buffer &input, size_t dimension, const Index &outerTap, const Chunk &run,
                  const Chunk &channels, const Values &sums) {
    Index firstTap = outerTap * window_.extents[dimension];
    if (dimension == taps_.size())
      return emitLine(input, firstTap, run, channels, sums);
    return kernel_.loop(taps_[dimension], sums, [&](const Index &tap, const Values &carried) {
      return emitRows(input.fixed(1, corners_[dimension] + tap * window_.dilations[dimension]),
                      dimension + 1, firstTap + tap, run, channels, carried);
    });
  }

  Expr weightOf(const Index &tap, const Chunk &channels) const {
    int64_t lanes = kernel_.target.lanes;
    const Buffer &weight = kernel_.arguments[1];
    if (!kernel_.op->getOperand(1).getDefiningOp<PackedOp>())
      return weight.viewed(weightMatrix(kernel_.op, weight.layout()))
          .load({0, tap, channels.start}, {2, channels.size, lanes});
    Extent panels = ceilDiv(kernel_.arguments[0].extent(1), lanes);
    return weight.viewed(Layout::plain({panels, countOf(window_.extents), lanes}))
        .load({channels.number, tap, 0}, {2, lanes, lanes});
  }

  Values emitLine(const Buffer &line, const Index &firstTap, const Chunk &run,
                  const Chunk &channels, Values sums) {
    int64_t lanes = kernel_.target.lanes;
    Values weights;
    std::map<int64_t, SmallVector<std::pair<int64_t, int64_t>>> readers;
    for (int64_t tap = 0; tap < window_.extents.back(); ++tap) {
      if (!pool_)
        weights.push_back(kernel_.splat(weightOf(firstTap + tap, channels), lanes));
      for (int64_t pixel = 0; pixel < run.size; ++pixel)
        readers[window_.columnOf(pixel, tap)].emplace_back(pixel, tap);
    }
    for (const auto &[offset, uses] : readers) {
      Index column = run.start * window_.strides.back() + offset;
      if (column.isConstant() && (column.constant < 0 || column.constant >= window_.input.back()))
        continue;
      Expr x = kernel_.splat(line.load({channels.start, column}, {0, channels.size, lanes}), lanes);
      for (auto [pixel, tap] : uses)
        sums[pixel] = pool_ ? vectorCombine(pool_.getCombiner(), x, sums[pixel])
                            : multiplyAdd(x, weights[tap], sums[pixel]);
    }
    return sums;
  }

  Kernel &kernel_;
  Window window_;
  PoolOp pool_;
  Point row_; ///< the image, and the output position but for its last dimension
  Point corners_;
  SmallVector<Range, 2> taps_;
};

/// The numbers of the runs, cut wherever a run meets the padding.
SmallVector<Range> stretchesOf(const Window &window, const Chunks &runs) {
  SmallVector<Range> stretches;
  int64_t number = 0, start = 0;
  bool wasInterior = false;
  for (Chunks::Group group : runs.groups) {
    for (int64_t i = 0; i < group.count; ++i, ++number, start += group.size) {
      bool interior = window.isInterior(start, group.size);
      if (interior && wasInterior)
        stretches.back().end = number + 1;
      else
        stretches.emplace_back(number, number + 1);
      wasInterior = interior;
    }
  }
  return stretches;
}

int64_t rowsOf(Operation *op) {
  ArrayRef<Extent> shape = shapeOf(op->getResult(0));
  return shape[0] * countOf(shape.drop_front(2).drop_back());
}

class SlidingWindow : public CpuAlgorithm {
  StringRef name() const override { return "window"; }

  bool applies(Workload workload) const override {
    return isa<PoolOp>(workload.op) ||
           (isDepthwise(workload.op) && elementOf(workload.op->getOperand(0)).isF32());
  }

  std::vector<Knob> knobs(Workload workload) const override {
    ArrayRef<Extent> shape = shapeOf(workload.op->getResult(0));
    return {{"columns", allUpTo(std::min(shape.back(), workload.target.registers - 2))},
            {"row_blocks", countsUpTo(rowsOf(workload.op))},
            {"channel_blocks", countsUpTo(ceilDiv(shape[1], workload.target.lanes))},
            {"prefetch", {0, 1}},
            {"channel_block", {0, 16, 32, 64}}};
  }

  Schedule defaultSchedule(Workload workload) const override {
    std::vector<Knob> knobs = this->knobs(workload);
    Extent taps = Window(workload.op).extents.back();
    int64_t room = std::max<int64_t>(workload.target.registers - 4 - std::min<Extent>(taps, 5), 1);
    // The hardware keeps up with windows that take one new row at a time.
    bool skips = Window(workload.op).strides[0] > 1 &&
                 bytesOf(workload.op->getOperand(0)) > 4 * workload.target.l2Bytes;
    Schedule schedule{"window",
                      {{"columns", std::min(taps > 64 ? 1 : room, knobs[0].values.back())},
                       {"row_blocks", 1},
                       {"channel_blocks", 1},
                       {"prefetch", skips},
                       {"channel_block", 0}}};
    int64_t tiles = tasksFor(workload.target, estimate(workload, schedule).time.cycles());
    int64_t rowBlocks = schedule.values["row_blocks"] = std::min(tiles, knobs[1].values.back());
    schedule.values["channel_blocks"] = std::min(tiles / rowBlocks, knobs[2].values.back());
    return schedule;
  }

  Estimate estimate(Workload workload, const Schedule &schedule) const override {
    Window window(workload.op);
    ArrayRef<Extent> shape = shapeOf(workload.op->getResult(0));
    Chunks runs = Chunks::even(shape.back(), schedule["columns"]);
    int64_t columns = runs.largest(), taps = window.extents.back(), lanes = workload.target.lanes;
    int64_t loads = std::min(columns * taps, columns * window.strides.back() + taps) + taps;
    double line = std::max({static_cast<double>(columns * taps) / 2, static_cast<double>(loads) / 2,
                            4.0 * static_cast<double>(taps)});
    double cycles =
        static_cast<double>(rowsOf(workload.op) * runs.count() * ceilDiv(shape[1], lanes)) *
        (line * static_cast<double>(countOf(window.extents.drop_back())) +
         static_cast<double>(columns) * epilogueCycles(workload));
    int64_t tiles = schedule["row_blocks"] * schedule["channel_blocks"];
    return {.time = elapsedTime(workload.target, {.compute = cycles}, tiles),
            .tasks = tiles,
            .registers = columns + 2,
            .unrolled = columns * taps * std::ssize(stretchesOf(window, runs)),
            .loadsPerStep = static_cast<double>(loads) / static_cast<double>(columns * taps),
            .usefulShare =
                static_cast<double>(shape[1]) / static_cast<double>(roundUp(shape[1], lanes)),
            .outerBytes = window.input.back() * countOf(window.extents.drop_back()) * shape[1] * 4 /
                          schedule["channel_blocks"]};
  }

  LayoutPreferences preferences(Workload workload, const Schedule &schedule) const override {
    Operation *op = workload.op;
    Extent block = schedule["channel_block"];
    LayoutPreferences wishes{channelBlocked(shapeOf(op->getResult(0)), block, workload.target),
                             channelBlocked(shapeOf(op->getOperand(0)), block, workload.target)};
    if (constantWeight(op))
      wishes.packing = PanelPacking{workload.target.lanes};
    return wishes;
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    Window window(kernel.op);
    ArrayRef<Extent> shape = shapeOf(kernel.op->getResult(0));
    Shape rows{shape[0]};
    llvm::append_range(rows, window.output.drop_back());
    Chunks runs = Chunks::even(shape.back(), schedule["columns"]);
    Chunks vectors = Chunks::fixed(shape[1], kernel.target.lanes);

    Point task = kernel.task({schedule["row_blocks"], schedule["channel_blocks"]});
    Range someVectors = kernel.share(task[1], schedule["channel_blocks"], vectors.count());
    kernel.loop(kernel.share(task[0], schedule["row_blocks"], countOf(rows)),
                [&](const Index &row) {
                  WindowEmitter emitter(kernel, kernel.split(row, rows));
                  for (const Range &stretch : stretchesOf(window, runs))
                    kernel.loop(runs, stretch, [&](const Chunk &run) {
                      kernel.loop(vectors, someVectors, [&](const Chunk &channels) {
                        if (schedule["prefetch"])
                          emitter.prefetch(run, channels);
                        emitter.emit(run, channels);
                      });
                    });
                });
  }
};

} // namespace

const CpuAlgorithm &slidingWindow() {
  static const SlidingWindow algorithm;
  return algorithm;
}

} // namespace tenon
