// 3x3 convolution by Winograd's F(2, 3) or F(4, 3), which need 4/9 and 1/4 of the multiplications.
// The output is cut into square patches, and a tile is a band of them for a block of channels.
//
//   fill the padded band;  for patch:  for vector:  data = B' d B
//   for panel of this block:
//     for each of the (tile + 2)^2 positions:  for row tile:  sums = data * weights
//     for patch:  for vector:  epilogue(A' sums A)
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

Expr plusTimes(Expr sum, double factor, Expr x) { return multiplyAdd(x, x.like(factor), sum); }

/// B' d, for the points that passes/lowering/PackWeights.cpp transforms the filters with.
Values transformData(const Values &d) {
  if (d.size() == 4)
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  Expr even = plusTimes(d[4], -4, d[2]), odd = plusTimes(d[3], -4, d[1]);
  Expr wideEven = d[4] - d[2], wideOdd = d[3] - d[1];
  return {plusTimes(wideEven, 4, d[0] - d[2]),
          even + odd,
          even - odd,
          plusTimes(wideEven, 2, wideOdd),
          plusTimes(wideEven, -2, wideOdd),
          plusTimes(d[5] - d[3], -4, wideOdd)};
}

/// A' m.
Values transformSums(const Values &m) {
  Expr sum = m[1] + m[2], difference = m[1] - m[2];
  if (m.size() == 4)
    return {m[0] + sum, difference - m[3]};
  Expr wideSum = m[3] + m[4], wideDifference = m[3] - m[4];
  return {m[0] + sum + wideSum, plusTimes(difference, 2, wideDifference),
          plusTimes(sum, 4, wideSum), plusTimes(difference + m[5], 8, wideDifference)};
}

/// Transforms a square along its columns and then its rows, and hands each row to `take`.
void transformSquare(int64_t size, function_ref<Expr(int64_t, int64_t)> at,
                     Values (*transform)(const Values &),
                     function_ref<void(int64_t, const Values &)> take) {
  std::vector<Values> columns;
  for (int64_t x = 0; x < size; ++x)
    columns.push_back(
        transform(Values(llvm::map_range(llvm::seq(size), [&](int64_t y) { return at(y, x); }))));
  for (int64_t y = 0; y < std::ssize(columns[0]); ++y)
    take(y, transform(
                Values(llvm::map_range(columns, [&](const Values &column) { return column[y]; }))));
}

struct Plan {
  Plan(Operation *op, const Target &target, const Schedule &schedule)
      : output(shapeOf(op->getResult(0))), channels(shapeOf(op->getOperand(0))[1]),
        tile(schedule["tile"]), size(tile + 2), across(ceilDiv(output[3], tile)),
        width(std::min(schedule["vectors"] * target.lanes, roundUp(output[1], target.lanes))),
        bands(Chunks::even(ceilDiv(output[2], tile), schedule["band"])),
        panels(Chunks::fixed(output[1], width)),
        columnBlocks(std::min(schedule["column_blocks"], panels.count())),
        patches(bands.largest() * across) {}

  /// [positions][patches][columns], with the positions kept off each other's cache sets.
  Layout scratchLayout(Extent columns) const {
    Layout layout = Layout::plain({size * size, patches, columns});
    layout.dimensions[0][0].stride = roundUp(patches * columns, 32) + 16;
    return layout;
  }

  Shape output;
  Extent channels, tile, size, across, width;
  Chunks bands, panels; ///< of rows of patches, and of output channels
  int64_t columnBlocks;
  Extent patches; ///< in the largest band
};

class WinogradConv : public CpuAlgorithm {
  StringRef name() const override { return "winograd"; }

  bool applies(Workload workload) const override {
    auto conv = dyn_cast<ConvOp>(workload.op);
    auto isOne = [](int64_t value) { return value == 1; };
    return conv && conv.getGroups() == 1 && constantWeight(conv) &&
           shapeOf(conv.getWeight()).drop_front(2) == ArrayRef<Extent>{3, 3} &&
           llvm::all_of(conv.getStrides(), isOne) && llvm::all_of(conv.getDilations(), isOne);
  }

  std::vector<Knob> knobs(Workload workload) const override {
    ArrayRef<Extent> output = shapeOf(workload.op->getResult(0));
    int64_t vectors = ceilDiv(output[1], workload.target.lanes);
    return {{"tile", {2, 4}},
            {"rows", allUpTo(workload.target.registers / 2 - 1)},
            {"vectors", allUpTo(std::min<int64_t>(vectors, 4))},
            {"unroll", {2, 4, 8}},
            {"band", countsUpTo(ceilDiv(output[2], 2))},
            {"column_blocks", countsUpTo(vectors)},
            {"prefetch", {0, 1}},
            {"channel_block", {0, 16, 32, 64}}};
  }

  Error check(Workload, const Schedule &schedule) const override {
    if (schedule["tile"] == 3)
      return fail(Fault::IllegalSchedule, "a Winograd tile is 2 or 4, not 3");
    return Error::success();
  }

  Schedule defaultSchedule(Workload workload) const override {
    std::vector<Knob> knobs = this->knobs(workload);
    Cheapest cheapest(*this, workload);
    Schedule schedule{"winograd", {{"unroll", 8}, {"prefetch", 1}, {"channel_block", 0}}};
    for (int64_t tile : knobs[0].values) {
      for (int64_t vectors : knobs[2].values) {
        int64_t rows = knobs[1].values.back();
        while (registersFor(workload.target, rows, vectors) > workload.target.registers)
          --rows;
        for (int64_t band : knobs[4].values) {
          for (int64_t columnBlocks : knobs[5].values) {
            for (auto [name, value] : {std::pair("tile", tile),
                                       {"rows", rows},
                                       {"vectors", vectors},
                                       {"band", band},
                                       {"column_blocks", columnBlocks}})
              schedule.values[name] = value;
            cheapest.offer(schedule);
          }
        }
      }
    }
    return cheapest.best();
  }

  Estimate estimate(Workload workload, const Schedule &schedule) const override {
    const Target &target = workload.target;
    Plan plan(workload.op, target, schedule);
    int64_t positions = plan.size * plan.size, panels = plan.panels.count();
    int64_t weightBytes = positions * plan.channels * panels * plan.width * 4;
    int64_t dataBytes = positions * plan.patches * plan.channels * 4;
    int64_t sumBytes = positions * plan.patches * plan.width * 4;

    // Each band copies two rows more than its patches cover.
    double cycles =
        3.0 * static_cast<double>(plan.bands.count() * plan.columnBlocks * plan.output[3] *
                                  ceilDiv(plan.channels, target.lanes));
    for (Chunks::Group band : plan.bands.groups) {
      if (band.count == 0)
        continue;
      int64_t patches = band.size * plan.across;
      double multiplying = 0;
      for (Chunks::Group rows : Chunks::even(patches, schedule["rows"]).groups)
        for (Chunks::Group columns : plan.panels.groups)
          multiplying +=
              static_cast<double>(rows.count * columns.count) *
              (16 + static_cast<double>(plan.channels) *
                        cyclesPerStep(target, rows.size, ceilDiv(columns.size, target.lanes)));
      double transforming =
          static_cast<double>(patches * ceilDiv(plan.channels, target.lanes) * plan.columnBlocks) *
              4.5 +
          static_cast<double>(patches * ceilDiv(plan.output[1], target.lanes)) * 3.5;
      cycles += static_cast<double>(band.count) *
                (static_cast<double>(positions) * (multiplying + transforming) +
                 reloadCycles(target,
                              static_cast<double>(dataBytes *
                                                  (panels + (dataBytes > target.l2Bytes ? 16 : 6) *
                                                                plan.columnBlocks)),
                              dataBytes + sumBytes) +
                 reloadCycles(
                     target,
                     static_cast<double>((weightBytes > 4 * target.l2Bytes ? 3 : 1) * weightBytes),
                     weightBytes + dataBytes));
    }

    int64_t rows = std::min(schedule["rows"], plan.patches), vectors = plan.width / target.lanes;
    int64_t tiles = plan.output[0] * plan.bands.count() * plan.columnBlocks;
    // Threads that share bands rather than channels each read all the weights.
    int64_t readers = ceilDiv(std::min(target.threads, tiles), plan.columnBlocks);
    // Weights that outgrow the shared cache come from memory again for each image.
    int64_t passes = weightBytes > 16 * target.l2Bytes ? plan.output[0] : 1;
    return {.time = elapsedTime(target, {.compute = cycles * static_cast<double>(plan.output[0])},
                                tiles, weightBytes * passes * (1 + readers) / 2),
            .tasks = tiles,
            .registers = registersFor(target, rows, vectors),
            .unrolled = rows * vectors * schedule["unroll"],
            .loadsPerStep =
                static_cast<double>(rows + vectors) / static_cast<double>(rows * vectors),
            .usefulShare =
                static_cast<double>(plan.output[2] * plan.output[3]) /
                static_cast<double>(roundUp(plan.output[2], plan.tile) * plan.across * plan.tile),
            .innerBytes = plan.channels * (plan.width + plan.patches) * 4,
            .outerBytes = dataBytes + sumBytes,
            .streamedBytes = weightBytes * plan.output[0] * plan.bands.count()};
  }

  LayoutPreferences preferences(Workload workload, const Schedule &schedule) const override {
    Plan plan(workload.op, workload.target, schedule);
    return {.result = channelBlocked(plan.output, schedule["channel_block"], workload.target),
            .packing = WinogradPacking{plan.width, plan.tile}};
  }

  static void emitData(Kernel &kernel, const Plan &plan, const Buffer &band, const Buffer &data,
                       Extent patchRows) {
    int64_t lanes = kernel.target.lanes;
    kernel.loop(patchRows * plan.across, [&](const Index &patch) {
      Point place = kernel.split(patch, {patchRows, plan.across});
      kernel.loop(Chunks::fixed(plan.channels, lanes), [&](const Chunk &channels) {
        Lanes along{2, channels.size, lanes};
        transformSquare(
            plan.size,
            [&](int64_t y, int64_t x) {
              return band.load({place[0] * plan.tile + y, place[1] * plan.tile + x, channels.start},
                               along);
            },
            transformData,
            [&](int64_t y, const Values &row) {
              data.store(row, {y * plan.size, patch, channels.start}, 0, along);
            });
      });
    });
  }

  static void emitProducts(Kernel &kernel, const Plan &plan, const Schedule &schedule,
                           const Buffer &data, const Buffer &sums, const Chunk &panel,
                           Extent patches) {
    int64_t positions = plan.size * plan.size;
    Buffer weights =
        kernel.arguments[1]
            .viewed(Layout::plain({plan.panels.count(), positions, plan.channels, plan.width}))
            .fixed(0, panel.number);
    Chunks rowTiles = Chunks::even(patches, schedule["rows"]);
    kernel.loop(positions, [&](const Index &position) {
      Buffer matrix = weights.fixed(0, position);
      kernel.loop(rowTiles, [&](const Chunk &rows) {
        // The row tiles between them fetch the next position's weights.
        auto prefetch = [&](const Index &k, int64_t steps) {
          prefetchShare(weights.fixed(0, position + 1), rows.number, rowTiles.count(), k, steps);
        };
        TileOptions options{schedule["unroll"]};
        if (schedule["prefetch"])
          options.prefetch = prefetch;
        multiply(kernel, data.fixed(0, position), rows, matrix,
                 roundUp(panel.size, kernel.target.lanes), options)
            .store(sums.fixed(0, position), rows.start, 0);
      });
    });
  }

  static void emitResults(Kernel &kernel, const Plan &plan, const Buffer &sums, const Index &image,
                          const Chunk &band, const Chunk &panel) {
    int64_t lanes = kernel.target.lanes;
    Epilogue epilogue = kernel.epilogue();
    kernel.loop(band.size, [&](const Index &patchRow) {
      kernel.loop(Chunks::fixed(plan.output[3], plan.tile), [&](const Chunk &columns) {
        kernel.loop(Chunks::fixed(panel.size, lanes), [&](const Chunk &channels) {
          Index patch = patchRow * plan.across + columns.number;
          transformSquare(
              plan.size,
              [&](int64_t y, int64_t x) {
                return sums.load({y * plan.size + x, patch, channels.start}, {2, lanes, lanes});
              },
              transformSums,
              [&](int64_t y, const Values &row) {
                Index top = (band.start + patchRow) * plan.tile + y;
                kernel.ifInside(top, plan.output[2], [&] {
                  epilogue.store(ArrayRef(row).take_front(columns.size),
                                 {image, panel.start + channels.start, top, columns.start}, 3,
                                 {1, channels.size, lanes});
                });
              });
        });
      });
    });
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    Plan plan(kernel.op, kernel.target, schedule);
    Point task = kernel.task({plan.columnBlocks, plan.output[0], plan.bands.count()});
    Buffer padded = kernel.scratch(
        {plan.bands.largest() * plan.tile + 2, plan.across * plan.tile + 2, plan.channels});
    Buffer data = kernel.scratch(plan.scratchLayout(plan.channels));
    Buffer sums = kernel.scratch(plan.scratchLayout(plan.width));
    kernel.loop(plan.bands, {task[2], task[2] + 1}, [&](const Chunk &band) {
      fillBand(kernel, kernel.arguments[0].fixed(0, task[1]), padded,
               cast<ConvOp>(kernel.op).getPads(), band.start * plan.tile,
               band.size * plan.tile + 2);
      emitData(kernel, plan, padded, data, band.size);
      kernel.loop(plan.panels, kernel.share(task[0], plan.columnBlocks, plan.panels.count()),
                  [&](const Chunk &panel) {
                    emitProducts(kernel, plan, schedule, data, sums, panel,
                                 band.size * plan.across);
                    emitResults(kernel, plan, sums, task[1], band, panel);
                  });
    });
  }
};

} // namespace

const CpuAlgorithm &winogradConv() {
  static const WinogradConv algorithm;
  return algorithm;
}

} // namespace tenon
