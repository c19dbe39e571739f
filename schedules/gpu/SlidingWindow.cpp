// Pooling and depthwise convolution. A work-item takes one vector of channels at a few pixels of a
// row, and its neighbours take the next channels.
//
//   for tap of the window:  for pixel:  sums[pixel] += input[pixel, tap] * weight[tap]
//   epilogue
#include "schedules/Description.h"
#include "schedules/Window.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/gpu/Algorithms.h"
#include "schedules/gpu/Taps.h"

namespace tenon::gpu {
namespace {

struct Plan {
  Plan(Operation *op, const Schedule &schedule)
      : window(op), channels(shapeOf(op->getResult(0))[1]), columns(schedule["columns"]),
        width(widthFor(channels, schedule["width"])),
        unroll(window.extents.back() <= 7 ? window.extents.back() : 1),
        grid{shapeOf(op->getResult(0))[0]} {
    llvm::append_range(grid, window.output);
    grid.back() = ceilDiv(grid.back(), columns);
    grid.push_back(channels / width);
  }

  Window window;
  Extent channels, columns;
  int64_t width;
  int64_t
      unroll; ///< where a row of taps is unrolled, pixels share the loads that they have in common
  Shape grid; ///< of work-items: the image, the position, and the vector of channels
};

class SlidingWindow : public GpuAlgorithm {
  StringRef name() const override { return "gpu_window"; }

  bool applies(Workload workload) const override {
    return isa<PoolOp>(workload.op) ||
           (isDepthwise(workload.op) && elementOf(workload.op->getOperand(0)).isF32());
  }

  std::vector<Knob> knobs(Workload workload) const override {
    ArrayRef<Extent> shape = shapeOf(workload.op->getResult(0));
    return {{"columns", powersFor(shape.back(), 8)},
            {"width", widthsFor(shape[1])},
            {"items", {32, 64, 128, 256}}};
  }

  Work work(Operation *op, const Schedule &schedule) const override {
    Plan plan(op, schedule);
    int64_t taps = countOf(plan.window.extents), rounds = taps / plan.unroll;
    int64_t loads =
        rounds * std::min(plan.columns * plan.unroll,
                          (plan.columns - 1) * plan.window.strides.back() + plan.unroll);
    int64_t sums = plan.columns * plan.width, items = schedule["items"];
    return {.groups = ceilDiv(countOf(plan.grid), items),
            .items = items,
            .operations = static_cast<double>(30 + 8 * loads + sums * taps) +
                          static_cast<double>(sums) * epilogueOperations(op),
            .waits = static_cast<double>(rounds + 1),
            .globalBytes = static_cast<double>(items * (loads + plan.columns) * plan.width * 4),
            .registers = 2 * sums + plan.unroll * plan.width,
            .unrolled = sums * plan.unroll,
            .loadsPerStep = static_cast<double>(loads) / static_cast<double>(plan.columns * taps)};
  }

  LayoutPreferences preferences(Workload workload, const Schedule &) const override {
    Operation *op = workload.op;
    ArrayRef<Extent> shape = shapeOf(op->getResult(0));
    LayoutPreferences wishes{Layout::blocked(shape, 1, 0, 1),
                             Layout::blocked(shapeOf(op->getOperand(0)), 1, 0, 1)};
    if (constantWeight(op))
      wishes.packing = PanelPacking{shape[1]};
    return wishes;
  }

  /// [taps, channels].
  static Buffer weightsOf(const Kernel &kernel, const Plan &plan) {
    const Buffer &weight = kernel.arguments[1];
    if (choiceOf(kernel.op).preferences.packing)
      return weight.viewed(Layout::plain({countOf(plan.window.extents), plan.channels}));
    return weight.viewed(weightMatrix(kernel.op, weight.layout())).fixed(0, 0);
  }

  void generate(WorkGroup &kernel, const Schedule &schedule) const override {
    Plan plan(kernel.op, schedule);
    auto pool = dyn_cast<PoolOp>(kernel.op);
    Combiner combiner = pool ? pool.getCombiner() : Combiner::Sum;
    ArrayRef<Extent> extents = plan.window.extents;
    int64_t last = std::ssize(extents) + 1, width = plan.width;
    Lanes channels{1, width, width};

    kernel.forEachPoint(plan.grid, schedule["items"], [&](Point pixel) {
      pixel.insert(pixel.begin() + 1, pixel.pop_back_val() * width);
      pixel.back() = pixel.back() * plan.columns;
      auto addTap = [&](const Index &tap, int64_t, Values sums) {
        for (int64_t column = 0; column < plan.columns; ++column) {
          Expr &sum = sums[column];
          Expr x = loadTap(kernel, moved(pixel, last, column), kernel.split(tap, extents), width,
                           combiner);
          sum = pool ? vectorCombine(combiner, x, sum)
                     : multiplyAdd(
                           x,
                           kernel.splat(weightsOf(kernel, plan).load({tap, pixel[1]}, channels),
                                        width),
                           sum);
        }
        return sums;
      };
      Expr identity = identityOf(kernel.builder, kernel.location, combiner,
                                 kernel.vectorOf(kernel.arguments[0].element(), width));
      Values sums = kernel.unrolledLoop(countOf(extents), plan.unroll,
                                        Values(plan.columns, identity), addTap);
      for (int64_t column = 0; column < plan.columns; ++column)
        kernel.ifInside(pixel.back() + column, plan.window.output.back(), [&] {
          kernel.epilogue().store(sums[column], moved(pixel, last, column), last, channels);
        });
    });
  }
};

} // namespace

const GpuAlgorithm &slidingWindow() {
  static const SlidingWindow algorithm;
  return algorithm;
}

} // namespace tenon::gpu
