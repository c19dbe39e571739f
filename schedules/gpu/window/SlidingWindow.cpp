// Pooling and depthwise convolution. A work-item takes one vector of channels at a few pixels of a
// row, and its neighbours take the next channels.
//
//   for tap of the window:  for pixel:  accumulators[pixel] += input[pixel, tap] * weight[tap]
//   epilogue
#include "ir/SumType.h"
#include "schedules/Description.h"
#include "schedules/Window.h"
#include "schedules/emit/MicroKernel.h"
#include "schedules/emit/StagedInput.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/gpu/GpuAlgorithm.h"
#include "schedules/gpu/window/Taps.h"

namespace tenon::gpu {
namespace {

template <typename T>
struct WindowKnobs {
  T columns; ///< adjacent output pixels of a work-item
  T width;   ///< channels in a vector
  T items;   ///< work-items in a group
  T unroll;  ///< taps in the loop's body; within a row of them, pixels share their loads

  void forEach(auto &&knob) {
    knob("columns", columns);
    knob("width", width);
    knob("items", items);
    knob("unroll", unroll, Optional{});
  }
};

/// By default a row of the window is unrolled whole if it has at most this many taps.
constexpr int64_t widestUnrolled = 7;

// Instructions, counted roughly.
constexpr int64_t indexingInstructions = 30; ///< to find the work-item's pixel
constexpr int64_t loadInstructions = 8;      ///< with the address and the test against the padding

struct Plan {
  Plan(Operation *op, const WindowKnobs<int64_t> &knobs)
      : window(op), channels(shapeOf(op->getResult(0))[1]), columns(knobs.columns),
        width(widthFor(channels, knobs.width)), taps(window.taps()), unroll(knobs.unroll),
        grid{shapeOf(op->getResult(0))[0]} {
    llvm::append_range(grid, window.output);
    grid.back() = ceilDiv(grid.back(), columns);
    grid.push_back(channels / width);
  }

  int64_t lastDimension() const { return std::ssize(window.extents) + 1; }
  Lanes alongChannels() const { return {1, width, width}; }

  Window window;
  Extent channels;
  int64_t columns, width, taps, unroll;
  Shape grid; ///< of work-items: the image, the position, and the vector of channels
};

/// [taps, channels].
Buffer weightsOf(const Kernel &kernel, const Plan &plan) {
  const Buffer &weight = kernel.arguments[1];
  if (choiceOf(kernel.op).preferences.packing)
    return weight.viewed(Layout::plain({plan.taps, plan.channels}));
  return weight.viewed(weightMatrix(kernel.op, weight.layout())).fixed(0, 0);
}

/// Reduces the windows of the work-item's pixels, of which `pixel` is the first.
Values reduceWindows(const WorkGroup &kernel, const Plan &plan, const Point &pixel) {
  auto pool = dyn_cast<PoolOp>(kernel.op);
  Combiner combiner = pool ? pool.getCombiner() : Combiner::Sum;
  Type element = kernel.arguments[0].element();
  if (!pool)
    element = sumTypeOf(element);
  auto weightAt = [&](const Index &tap) {
    Expr weight = weightsOf(kernel, plan).load({tap, pixel[1]}, plan.alongChannels());
    return kernel.splat(asFactors(kernel, weight, 1), plan.width);
  };
  auto addTaps = [&](const Index &first, int64_t count, Values accumulators) {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t column = 0; column < plan.columns; ++column) {
        Expr x =
            loadTap(kernel, moved(pixel, plan.lastDimension(), column),
                    kernel.split(first + i, asExtents(plan.window.extents)), plan.width, combiner);
        Expr &accumulator = accumulators[column];
        accumulator =
            pool
                ? vectorCombine(combiner, x, accumulator)
                : MultiplyAdd::of(element, kernel.target).emit(x, weightAt(first + i), accumulator);
      }
    }
    return accumulators;
  };
  auto addRounds = [&](const Range &rounds, const Values &initial) {
    return kernel.loop(rounds, initial, [&](const Index &round, Values accumulators) {
      return addTaps(round * plan.unroll, plan.unroll, std::move(accumulators));
    });
  };

  Expr identity =
      identityOf(kernel.builder, kernel.location, combiner, kernel.vectorOf(element, plan.width));
  int64_t rounds = plan.taps / plan.unroll, rest = plan.taps % plan.unroll;
  Values accumulators =
      blockedSum(kernel, rounds, blockingFor(combiner, identity, rounds, plan.unroll),
                 Values(plan.columns, identity), addRounds);
  return addTaps(plan.taps - rest, rest, std::move(accumulators));
}

class SlidingWindow : public GpuAlgorithm<WindowKnobs> {
  StringRef name() const override { return "gpu_window"; }

  bool applies(Workload workload) const override {
    return isa<PoolOp>(workload.op) ||
           (isDepthwise(workload.op) && hasFixedWindow(workload.op) &&
            (multipliesBytes(workload.op) || elementOf(workload.op->getOperand(0)).isF32()));
  }

  Space space(Workload workload) const override {
    ArrayRef<Extent> shape = shapeOf(workload.op->getResult(0));
    int64_t rowTaps = Window(workload.op).extents.back();
    return {.columns = powersOfTwoFor(shape.back(), 8),
            .width = widthsFor(shape[1]),
            .items = groupSizes(workload),
            .unroll = rowTaps > 1 ? KnobValues{1, rowTaps} : KnobValues{1}};
  }

  static int64_t defaultUnroll(Operation *op) {
    int64_t rowTaps = Window(op).extents.back();
    return rowTaps <= widestUnrolled ? rowTaps : 1;
  }

  void fillOptional(Workload workload, Knobs &knobs) const override {
    if (knobs.unroll == unsetKnob)
      knobs.unroll = defaultUnroll(workload.op);
  }

  Space defaultSpace(Workload workload) const override {
    Space space = this->space(workload);
    restrictTo(space.width, widestVector);
    restrictTo(space.unroll, defaultUnroll(workload.op));
    return space;
  }

  Work work(Workload workload, const Knobs &knobs) const override {
    Operation *op = workload.op;
    Plan plan(op, knobs);
    int64_t rounds = ceilDiv(plan.taps, plan.unroll), accumulators = plan.columns * plan.width;
    int64_t reach = (plan.columns - 1) * plan.window.strides.back() + plan.unroll;
    int64_t loads = rounds * std::min(plan.columns * plan.unroll, reach);
    return {.groups = ceilDiv(typicalOf(productOf(plan.grid)), knobs.items),
            .items = knobs.items,
            .instructions =
                real(indexingInstructions + loadInstructions * loads + accumulators * plan.taps) +
                real(accumulators) * epilogueInstructions(op),
            .memoryStalls = real(rounds + 1),
            .globalBytes = real(knobs.items * (loads + plan.columns) * plan.width * floatBytes),
            .registers = 2 * accumulators + plan.unroll * plan.width,
            .unrolled = accumulators * plan.unroll,
            .loadsPerStep = real(loads) / real(plan.columns * plan.taps)};
  }

  LayoutPreferences preferences(Workload workload, const Knobs &) const override {
    Operation *op = workload.op;
    ArrayRef<Extent> shape = shapeOf(op->getResult(0));
    LayoutPreferences preferences{Layout::blocked(shape, 1, 0, 1),
                                  Layout::blocked(shapeOf(op->getOperand(0)), 1, 0, 1)};
    if (packableWeight(op))
      preferences.packing = PanelPacking{
          shape[1].fixed(), 1, {multipliesBytes(op) ? Storage::Int8 : Storage::Float32}};
    return preferences;
  }

  void generate(WorkGroup &kernel, const Knobs &knobs) const override {
    Plan plan(kernel.op, knobs);
    int64_t last = plan.lastDimension();
    kernel.forEachPoint(plan.grid, knobs.items, [&](Point pixel) {
      // From the work-item's place in the grid to its first element of the result.
      pixel.insert(pixel.begin() + 1, pixel.pop_back_val() * plan.width);
      pixel.back() = pixel.back() * plan.columns;
      Values results = reduceWindows(kernel, plan, pixel);
      for (int64_t column = 0; column < plan.columns; ++column)
        kernel.ifInside(pixel.back() + column, plan.window.output.back(), [&] {
          kernel.epilogue().store(results[column], moved(pixel, last, column), last,
                                  plan.alongChannels());
        });
    });
  }
};

} // namespace

const GpuGenerator &slidingWindow() {
  static const SlidingWindow algorithm;
  return algorithm;
}

} // namespace tenon::gpu
