// Pools and depthwise convolutions, one channel at a time, with vectors along the columns. This
// suits row-major images, few channels and windows of any size. A pool is separable, so its work
// grows with the window's height plus the logarithm of its width, and not with its area. It never
// subtracts from a running sum, so a NaN or a huge element reaches only the windows that hold it.
//
//   for each channel, `rows` output rows and segment of columns, of this task:
//     a pool:         stage the combination of the window's input rows, and from it groups of taps
//     a convolution:  stage each input row
//     for each register tile of `rows` by `vectors`:
//       for each staged row:  for each tap:  load, and combine into each output row that holds it
//       epilogue
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/cpu/Tasks.h"
#include "schedules/cpu/window/PlanarEmitter.h"
#include "schedules/cpu/window/WindowLoops.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

template <typename T>
struct PlanarWindowKnobs {
  T rows;    ///< of the output in a register tile, which share their loads
  T vectors; ///< along each of those rows
  T levels;  ///< a pool stages groups of 4, 16, 64, ... taps, which all its windows share
  T tasks;

  PlanarTiling tiling() const { return {rows, vectors, levels}; }

  void forEach(auto &&knob) {
    knob("rows", rows);
    knob("vectors", vectors);
    knob("levels", levels);
    knob("tiles", tasks);
  }
};

/// How the output is cut into the pieces that are staged at once.
struct Pieces {
  Pieces(Operation *op, int64_t rowsInTile, int64_t tileColumns)
      : window(op), rows(Chunks::fixed(hasRows() ? window.output.end()[-2] : 1, rowsInTile)),
        segments(Chunks::fixed(window.output.back(), roundUp(segmentColumns(), tileColumns))),
        grid(shapeOf(op->getResult(0))) {
    grid.back() = segments.count();
    if (hasRows())
      grid.end()[-2] = rows.count();
  }

  bool hasRows() const { return window.output.size() > 1; }

  /// Few enough for some staged rows to stay in L1. But each segment that meets the padding has
  /// code of its own, and neighbours overlap by a window, so they are at least as long as either.
  int64_t segmentColumns() const {
    constexpr int64_t stagedColumns = 1024;
    int64_t padding = 0;
    if (!window.hasOpenWidth()) {
      int64_t last = window.columnOf(window.output.back().fixed() - 1, window.extents.back() - 1);
      padding = std::max(window.pads.back(), last + 1 - window.input.back().fixed());
    }
    return ceilDiv(std::max({stagedColumns, padding, window.span() - 1}), window.strides.back());
  }

  /// The last tile of an open width reads whole vectors.
  Shape stagedShape(Operation *op, PlanarTiling tiling, int64_t lanes) const {
    int64_t columns = roundUp(segments.largest(), segments.extent.isOpen() ? lanes : 1);
    return stagedShapeOf(op, tiling, columns, lanes);
  }

  Window window;
  Chunks rows, segments;
  Shape grid; ///< the output's shape, with counts of those in place of its rows and columns
};

/// To load one vector of elements `stride` apart from a staged row.
double loadCycles(const Target &target, int64_t stride) {
  constexpr int64_t unaligned = 2; // such a load spans two cache lines, and counts as two
  if (stride > widestShuffledStride || 2 * stride > target.lanes)
    return real(target.lanes);
  int64_t shuffles = stride - 1;
  return real(unaligned * stride) / target.machine.loadsPerCycle + real(shuffles);
}

/// The sum of `cyclesOf` the width in vectors, over the register tiles along `columns`.
double overTiles(const Target &target, PlanarTiling tiling, int64_t columns,
                 function_ref<double(double)> cyclesOf) {
  double cycles = 0;
  for (Chunks::Group tiles : Chunks::fixed(ceilDiv(columns, target.lanes), tiling.vectors).groups)
    cycles += real(tiles.count) * cyclesOf(real(tiles.size));
  return cycles;
}

/// For one piece of `columns` columns, but for the epilogue.
double poolCycles(Workload workload, PlanarTiling tiling, int64_t columns) {
  const Target &target = workload.target;
  Window window(workload.op);
  int64_t stagedColumns = stagedShapeOf(workload.op, tiling, columns, target.lanes).back().fixed();
  auto termCycles = [&](int64_t stride) {
    return std::max(loadCycles(target, stride),
                    real(operationsPerTap(workload.op)) / target.machine.fmasPerCycle);
  };
  auto passCycles = [&](int64_t length, int64_t terms, int64_t stride) {
    return real(terms) * overTiles(target, tiling, length, [&](double width) {
             return std::max(width * termCycles(stride), target.machine.fmaLatency);
           });
  };
  int64_t groups = 0;
  for (int64_t level = tiling.levels, taps = window.extents.back(); level >= 0; --level) {
    groups += taps / tapsInGroup(level);
    taps %= tapsInGroup(level);
  }
  double levelCycles = real(stagedColumns / target.lanes) *
                       (tapRadix * termCycles(1) + target.machine.copyCyclesPerVector);
  return passCycles(stagedColumns, window.tapRows(), 1) +
         real(tiling.levels) * (levelCycles + target.machine.loopExitCycles) +
         passCycles(columns, groups, window.strides.back());
}

/// Likewise.
double convCycles(Workload workload, PlanarTiling tiling, int64_t columns) {
  const Target &target = workload.target;
  const MachineModel &machine = target.machine;
  Window window(workload.op);
  Shape staged = stagedShapeOf(workload.op, tiling, columns, target.lanes);
  double stagedRows = real(countOf(ArrayRef(staged).drop_back()));
  double staging = stagedRows * real(staged.back() / target.lanes) * machine.copyCyclesPerVector;
  // For one column of the window.
  double weights = real(tiling.rows) * real(window.tapRows());
  double columnCycles = overTiles(target, tiling, columns, [&](double width) {
    double loading = stagedRows * width * loadCycles(target, window.strides.back()) +
                     weights / machine.loadsPerCycle;
    return std::max(
        {weights * width / machine.fmasPerCycle, loading, stagedRows * machine.fmaLatency});
  });
  return staging + columnCycles * real(window.extents.back());
}

class PlanarWindow : public TypedAlgorithm<PlanarWindowKnobs, Kernel> {
  StringRef name() const override { return "planar_window"; }

  bool applies(Workload workload) const override {
    // With one channel in and one out, any convolution is depthwise.
    auto conv = dyn_cast<ConvOp>(workload.op);
    return !conv ? isa<PoolOp>(workload.op)
                 : hasFixedWindow(conv) &&
                       (isDepthwise(conv) ||
                        (shapeOf(conv.getInput())[1] == 1 && shapeOf(conv)[1] == 1));
  }

  Space space(Workload workload) const override {
    constexpr int64_t mostVectors = 8;
    Window window(workload.op);
    bool sharesRows =
        isa<ConvOp>(workload.op) && window.output.size() > 1 && window.dilations.end()[-2] == 1;
    Extent height = sharesRows ? window.output.end()[-2] : 1;
    // An open height needs code for each smaller count of rows too.
    int64_t mostRows = height.isOpen() ? 3 : 6;
    Extent rowVectors = ceilDiv(window.output.back(), workload.target.lanes);
    KnobValues levels{0};
    while (isa<PoolOp>(workload.op) && tapsInGroup(std::ssize(levels)) <= window.extents.back())
      levels.push_back(std::ssize(levels));
    return {.rows = allUpTo(height, mostRows),
            .vectors = allUpTo(rowVectors, mostVectors),
            .levels = levels,
            .tasks = taskCounts()};
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space all = space(workload);
    Cheapest cheapest(*this, workload);
    for (int64_t rows : all.rows) {
      for (int64_t vectors : all.vectors) {
        for (int64_t levels : all.levels) {
          Knobs knobs{.rows = rows, .vectors = vectors, .levels = levels, .tasks = 1};
          knobs.tasks = defaultTasks(workload.target, estimate(workload, knobs).time.cycles());
          cheapest.offer(knobs);
        }
      }
    }
    return cheapest.best();
  }

  /// Enormous padding, strides or dilations would stage little but padding.
  Error check(Workload workload, const Knobs &knobs) const override {
    constexpr double alwaysAllowed = 1 << 22, timesInput = 4;
    int64_t lanes = workload.target.lanes;
    Pieces pieces(workload.op, knobs.rows, knobs.vectors * lanes);
    double elements = 1;
    for (Extent count : pieces.stagedShape(workload.op, knobs.tiling(), lanes))
      elements *= real(count);
    if (elements > alwaysAllowed + timesInput * real(productOf(pieces.window.input)))
      return fail(Fault::IllegalSchedule, "{0} would stage far more elements than its input has",
                  describe(workload.op));
    return Error::success();
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    const Target &target = workload.target;
    Pieces pieces(workload.op, knobs.rows, knobs.vectors * target.lanes);
    int64_t columns = plannedOf(pieces.segments.extent), height = plannedOf(pieces.rows.extent);
    double planes = real(productOf(shapeOf(workload.op->getResult(0)))) / real(columns * height);
    TaskCycles work{.cache = relayoutCycles(workload, VectorsAlong::Columns)};
    for (Chunks::Group rows : Chunks::fixed(height, knobs.rows).groups) {
      for (Chunks::Group segments : Chunks::fixed(columns, pieces.segments.size).groups) {
        if (rows.count == 0 || segments.count == 0)
          continue;
        double stored = real(rows.size * ceilDiv(segments.size, target.lanes));
        PlanarTiling tiling{rows.size, knobs.vectors, knobs.levels};
        double cycles = isa<PoolOp>(workload.op) ? poolCycles(workload, tiling, segments.size)
                                                 : convCycles(workload, tiling, segments.size);
        work.compute +=
            planes * real(rows.count * segments.count) *
            (target.machine.loopExitCycles + cycles + stored * epilogueCycles(workload));
      }
    }

    int64_t tasks = std::clamp<int64_t>(productOf(pieces.grid).typical(), 1, knobs.tasks);
    int64_t accumulators = knobs.rows * knobs.vectors;
    Shape staged = pieces.stagedShape(workload.op, knobs.tiling(), target.lanes);
    return {.time = elapsedTime(target, work, tasks),
            .tasks = tasks,
            .registers = accumulators + knobs.vectors + 1, // with the inputs, and a weight
            .unrolled = accumulators,
            .loadsPerStep = real(knobs.rows + knobs.vectors) / real(accumulators),
            .usefulShare = real(columns) / real(roundUp(columns, target.lanes)),
            .innerBytes = countOf(staged) * bytesOf(elementOf(workload.op->getOperand(0)))};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &) const override {
    return {.result = Layout::plain(shapeOf(workload.op->getResult(0))),
            .input = Layout::plain(shapeOf(workload.op->getOperand(0)))};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    int64_t lanes = kernel.target.lanes;
    Pieces pieces(kernel.op, knobs.rows, knobs.vectors * lanes);
    Shape stagedShape = pieces.stagedShape(kernel.op, knobs.tiling(), lanes);
    Buffer staged = kernel.scratch(Layout::plain(stagedShape), kernel.arguments[0].element());

    forEachInTask(kernel, knobs.tasks, pieces.grid, [&](const Point &piece) {
      Index row = pieces.hasRows() ? piece.end()[-2] : 0;
      kernel.loop(pieces.rows, {row, row + 1}, [&](const Chunk &rows) {
        Point origin(ArrayRef(piece).drop_back());
        if (pieces.hasRows())
          origin.back() = rows.start;
        PlanarEmitter emitter(kernel, staged, origin, {rows.size, knobs.vectors, knobs.levels});
        withSegment(kernel, pieces, piece.back(),
                    [&](const Columns &segment) { emitter.emit(segment); });
      });
    });
  }

  /// Branches to the code for segment `number`, in which one that meets the padding is a constant.
  static void withSegment(const Emitter &emitter, const Pieces &pieces, const Index &number,
                          function_ref<void(const Columns &)> body) {
    auto emit = [&](const Index &known) {
      inPiece(emitter, pieces.segments.extent, pieces.segments.size, known,
              [&](const Index &start, const Index &count) { body({start, count}); });
    };
    if (pieces.window.hasOpenWidth())
      return emit(number);
    for (Stretch stretch : stretchesOf(pieces.window, pieces.segments)) {
      emitter.ifInside(number - stretch.first, stretch.count, [&] {
        emit(Index::of(emitter.value(number), stretch.first, stretch.first + stretch.count - 1));
      });
    }
  }
};

} // namespace

const CpuAlgorithm &planarWindow() {
  static const PlanarWindow algorithm;
  return algorithm;
}

} // namespace tenon
